# shellcheck shell=bash disable=SC2034
# Shared by the scripts beside it, which source it in the checkout's top folder.
. scripts/common.sh

PYTHON_VERSION=3.11 # later ones call a WMI function that Wine 8 lacks
PREFIX=$PWD/.venv/wine
DRIVE=$PREFIX/drive_c
TEMPORARY=$DRIVE/users/reader/Temp

# Status 75 means that Wine's own server crashed, which says nothing about the program.
in_wine() {
    local status=0
    .venv/bin/python scripts/windows/wine.py "$@" || status=$?
    [ $status = 75 ] || return $status
    say "Wine crashed. Trying once more."
    .venv/bin/python scripts/windows/wine.py "$@"
}

# Otherwise Wine's services start anew for each program.
keep_wine_running() { WINEPREFIX=$PREFIX wineserver --persistent || true; }

stop_wine() { WINEPREFIX=$PREFIX wineserver --kill 2>/dev/null || true; }
trap stop_wine EXIT

# From outside Wine, which is many times faster. The first argument is a site-packages folder.
install_into() {
    .venv/bin/uv pip install --system-certs --quiet --python .venv/bin/python \
        --cache-dir "$DRIVE/Cache/uv" --python-platform windows --python-version "$PYTHON_VERSION" \
        --constraints requirements-dev.lock --target "$@"
}

# Prints the environment that the install page has made, and that pages.sh has kept.
installed() { echo "$(dirname "$TEMPORARY"/runthrough-*/kept.json)/c/work/walkthrough/.venv"; }
