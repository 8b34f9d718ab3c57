#!/usr/bin/env bash
# Runs a Windows program, such as `specserve` or `python`, in the prefix that install.sh fills.
set -euo pipefail

WINEPREFIX=$(cd "$(dirname "$0")/../.." && pwd)/.venv/wine
export WINEPREFIX WINEPATH='C:\Python;C:\Python\Scripts;C:\Python\Library\bin'
export WINEDEBUG=${WINEDEBUG:--all} DISPLAY='' WAYLAND_DISPLAY=''
# torch needs Python's own C runtime in place of Wine's. The rest keeps Mono and Gecko out.
export WINEDLLOVERRIDES='ucrtbase=n,b;mscoree,mshtml,winemenubuilder.exe='
# torch's OpenMP otherwise asks for the processors' layout, which Wine does not give.
export KMP_AFFINITY=disabled
# The models that Linux has downloaded, through the drive that Wine maps to the root.
export HF_HOME=Z:${HF_HOME:-${XDG_CACHE_HOME:-$HOME/.cache}/huggingface}
exec wine "$@"
