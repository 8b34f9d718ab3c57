#!/usr/bin/env bash
# Creates .venv, with nothing in it but uv.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/common.sh

python=${PYTHON:-python3}

have "$python" || install_packages python3
if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
    say "Python 3.11 or later is needed. Name one: make PYTHON=python3.12"
    exit 1
fi
"$python" -c 'import ensurepip' 2>/dev/null || install_packages python3-venv
with_progress "Creating .venv" "$python" -m venv .venv
with_progress "Installing uv" .venv/bin/python -m pip install --quiet uv
