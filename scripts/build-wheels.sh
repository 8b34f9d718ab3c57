#!/usr/bin/env bash
# Builds dist/: the engine's wheel for this machine, or for each platform named, and the tester's.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/common.sh

dist=${DIST:-dist}

build() {
    .venv/bin/uv build --system-certs --quiet --wheel --python .venv/bin/python \
        --no-build-isolation --out-dir "$dist" "$1"
}

# Zig caches the C runtime that it compiles for a platform by its own path, which isolation would
# change at every build. For Windows, that takes minutes.
.venv/bin/uv pip install --system-certs --quiet --python .venv/bin/python \
    --constraints requirements-dev.lock hatchling ziglang

rm -f "$dist"/runthrough-*.whl "$dist"/specserve-*.whl
for platform in "${@:-}"; do
    say "Building the engine for ${platform:-this machine}"
    SPECSERVE_PLATFORM=$platform SPECSERVE_NEED_NATIVE=1 build engine
done

say "Building the tester"
engine_wheels=("$dist"/specserve-*.whl)
if [ ${#engine_wheels[@]} -eq 1 ]; then
    export RUNTHROUGH_ENGINE_WHEEL=${engine_wheels[0]}
fi
build .
du -h "$dist"/*.whl
