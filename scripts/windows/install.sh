#!/usr/bin/env bash
# Usage: install.sh [powershell]
# Makes a Wine prefix, .venv/wine, with Python for Windows and what the tester needs to start.
set -euo pipefail
cd "$(dirname "$0")/../.."
. scripts/windows/common.sh

COMPILER=x86_64-w64-mingw32-gcc

for program in wine $COMPILER micromamba; do
    have "$program" || { say "Missing: $program. See docs/develop.md" && exit 1; }
done

from_conda_forge() {
    micromamba create --yes --quiet --prefix "$DRIVE/$1" --platform win-64 \
        --channel conda-forge --override-channels "$2" >/dev/null
}

make_prefix() {
    rm -rf "$PREFIX"
    in_wine wineboot --init
    in_wine winecfg -v win10
    # Otherwise a file whose name starts with a dot is hidden, and stays so once renamed.
    in_wine reg add 'HKCU\Software\Wine' /v ShowDotFiles /d Y /f >/dev/null
    from_conda_forge Python "python=$PYTHON_VERSION"
    # Pure packages land where Linux would keep them, and Windows cannot tell `lib` from `Lib`.
    rm -rf "${DRIVE:?}/Python/lib" "${DRIVE:?}/Python/bin"
    touch "$PREFIX/.ready"
}

compile_missing_parts() {
    mkdir -p "$DRIVE/Tools"
    $COMPILER -s -shared scripts/windows/bcryptprimitives.c -ladvapi32 \
        -o "$DRIVE/windows/system32/bcryptprimitives.dll"
    $COMPILER -s -municode scripts/windows/py.c -lshlwapi -o "$DRIVE/Python/py.exe"
    $COMPILER -s -municode runthrough/run/cmd/wine/bridge.c -lws2_32 -o "$DRIVE/Tools/curl.exe"
}

install_powershell() {
    from_conda_forge Downloads powershell
    mv "$DRIVE/Downloads/powershell" "$DRIVE/PowerShell"
    rm -r "$DRIVE/Downloads"
}

# uv for Windows finds these in its cache, and unpacks them several times more slowly itself.
fill_cache() {
    install_into "$DRIVE/Cache/unused" --requirements engine/pyproject.toml hatchling ziglang
    rm -r "$DRIVE/Cache/unused"
}

# The install page cannot: zig.exe locks files in a way that Wine 8 lacks. So it is compiled as for
# the Windows wheel, into the folder where a page's engine keeps a library that it has compiled.
compile_native_library() {
    .venv/bin/python - "$DRIVE/users/reader/.cache/runthrough/downloads/specserve/native" <<'END'
import sys
from pathlib import Path
from specserve.native.build import build, library_pattern

folder, target = Path(sys.argv[1]), "x86_64-windows-gnu"
if not any(folder.glob(library_pattern(target))):
    build(folder, target)
END
}

[ -f "$PREFIX/.ready" ] || with_progress "Installing Python for Windows under Wine" make_prefix
compile_missing_parts
with_progress "Compiling the engine's library for Windows" compile_native_library
# The engine is left out: the install page brings it.
with_progress "Installing the tester's packages for Windows" \
    install_into "$DRIVE/Python/Lib/site-packages" --requirements pyproject.toml
with_progress "Downloading the engine's packages for Windows" fill_cache
if [ "${1:-}" = powershell ] && [ ! -d "$DRIVE/PowerShell" ]; then
    with_progress "Installing PowerShell for Windows" install_powershell
fi
