#!/usr/bin/env bash
# Sees the Windows builds that install.sh readied check the demos, and serve a model.
set -euo pipefail
cd "$(dirname "$0")/../.."

WINE=$PWD/scripts/windows/wine.sh
trap 'WINEPREFIX=$PWD/.venv/wine wineserver --kill || true' EXIT

# Under Wine 8, Python fails to start unless its standard streams are pipes or a terminal.
piped() { true | "$@" 2>&1 | cat; }

piped "$WINE" runthrough check demos
piped .venv/bin/python scripts/smoke_test.py "$WINE" specserve
