#!/usr/bin/env bash
# Installs the llama-server that docs/guides/llama-cpp.md is tested with. If it cannot, it says so
# and goes on: that page is then reported as not run.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/common.sh

BUILD=9222
PREFIX=${XDG_CACHE_HOME:-$HOME/.cache}/runthrough/llama.cpp-$BUILD

if [ -x "$PREFIX/bin/llama-server" ] || install_from_conda_forge "$PREFIX" "llama.cpp=$BUILD=cpu*"; then
    ln -sf "$PREFIX/bin/llama-server" .venv/bin/llama-server
else
    say "Missing: llama-server. With conda: conda install -c conda-forge llama.cpp=$BUILD"
fi
