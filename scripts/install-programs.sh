#!/usr/bin/env bash
# Installs both programs and the test tools into .venv.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/common.sh

# Bytecode is compiled now, since every route starts Python many times. Without its bars, uv
# prints a line as each large download starts and ends.
install() {
    .venv/bin/uv pip install --system-certs --no-progress --compile-bytecode \
        --python .venv/bin/python --constraints requirements-dev.lock \
        --build-constraints requirements-dev.lock "$@"
}

index=$(torch_index)
if [ -n "$index" ]; then
    with_progress "Installing torch" install --no-deps --default-index "$index" torch
fi
with_progress "Installing the Python packages" install --editable '.[dev]' --editable engine
# An editable package is left out of that, and PYTHONDONTWRITEBYTECODE would keep it so.
.venv/bin/python -m compileall -q runthrough
