#!/usr/bin/env bash
# Installs Windows builds of Python and of both programs into a Wine prefix, .venv/wine.
set -euo pipefail
cd "$(dirname "$0")/../.."
. scripts/common.sh

PYTHON_VERSION=3.11 # later ones call a WMI function that Wine 8 lacks
PREFIX=$PWD/.venv/wine
PYTHON_HOME=$PREFIX/drive_c/Python
WINE=scripts/windows/wine.sh

for program in wine x86_64-w64-mingw32-gcc micromamba; do
    have "$program" || { say "Missing: $program. See docs/develop.md" && exit 1; }
done

make_prefix() {
    rm -rf "$PREFIX"
    $WINE wineboot --init
    $WINE winecfg -v win10
    x86_64-w64-mingw32-gcc -shared -s scripts/windows/bcryptprimitives.c -ladvapi32 \
        -o "$PREFIX/drive_c/windows/system32/bcryptprimitives.dll"
    micromamba create --yes --quiet --prefix "$PYTHON_HOME" --platform win-64 \
        --channel conda-forge --override-channels "python=$PYTHON_VERSION" >/dev/null
    # Pure packages land where Linux would keep them, and Windows cannot tell `lib` from `Lib`.
    rm -rf "${PYTHON_HOME:?}/lib" "${PYTHON_HOME:?}/bin"
    touch "$PREFIX/.ready"
}

# From outside Wine, which is many times faster.
install_dependencies() {
    .venv/bin/uv pip install --system-certs --quiet --python .venv/bin/python \
        --python-platform windows --python-version "$PYTHON_VERSION" \
        --target "$PYTHON_HOME/Lib/site-packages" --constraints requirements-dev.lock \
        --requirements pyproject.toml --requirements engine/pyproject.toml pip
}

# By Windows's own pip, which checks the wheels' tags and makes the .exe of each program.
install_programs() {
    local wheels=build/windows
    DIST=$wheels scripts/build-wheels.sh windows-x86_64
    true | $WINE python -m pip install --quiet --no-index --no-deps --force-reinstall \
        "$wheels"/*.whl 2>&1 | cat # see test.sh for the pipes
}

[ -f "$PREFIX/.ready" ] || with_progress "Installing Python for Windows under Wine" make_prefix
with_progress "Installing the Python packages for Windows" install_dependencies
with_progress "Installing both programs for Windows" install_programs
