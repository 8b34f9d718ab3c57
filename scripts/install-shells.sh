#!/usr/bin/env bash
# Installs what the routes need beyond Python. What it cannot install, it names, and goes on:
# that route is then reported as not run.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/common.sh

POWERSHELL_HOME=${XDG_CACHE_HOME:-$HOME/.cache}/runthrough/powershell

packages=()
have curl || packages+=(curl)
have git || packages+=(git)
have bwrap || packages+=(bubblewrap) # the sandbox
have slirp4netns || packages+=(slirp4netns) # a network for each route of `--jobs`
have wine || packages+=(wine wine64)
have x86_64-w64-mingw32-gcc || packages+=(gcc-mingw-w64-x86-64-win32)
if [ ${#packages[@]} -gt 0 ]; then
    install_packages "${packages[@]}" || say "Going on without ${packages[*]}"
fi

# Debian has no PowerShell; conda-forge has.
if ! have pwsh; then
    if [ -x "$POWERSHELL_HOME/bin/pwsh" ] || install_from_conda_forge "$POWERSHELL_HOME" powershell; then
        # Not a link: conda's launcher looks for its files beside the path it was called by.
        printf '#!/bin/sh\nexec "%s" "$@"\n' "$POWERSHELL_HOME/bin/pwsh" >.venv/bin/pwsh
        chmod +x .venv/bin/pwsh
    else
        say "Missing: pwsh. With conda: conda install -c conda-forge powershell"
    fi
fi
