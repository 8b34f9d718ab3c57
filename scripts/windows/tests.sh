#!/usr/bin/env bash
# Usage: tests.sh [OPTION_OF_PYTEST...]
# Runs the tester's tests in the environment that pages.sh has left.
set -euo pipefail
cd "$(dirname "$0")/../.."
. scripts/windows/common.sh

keep_wine_running
install_into "$(installed)/Lib/site-packages" hypothesis jsonschema
in_wine "$(installed)/Scripts/runthrough.exe" check README.md demos docs examples
# pytest's bytecode holds Windows's paths, and must not stay in the checkout.
in_wine "$(installed)/Scripts/python.exe" -B -m pytest \
    -o testpaths=tests/runthrough -p no:cacheprovider "$@"
