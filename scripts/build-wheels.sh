#!/usr/bin/env bash
# Builds dist/: the engine's wheel for this machine, or for each platform named, and the tester's.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/common.sh

dist=${DIST:-dist}

build() {
    .venv/bin/uv build --system-certs --quiet --wheel --python .venv/bin/python \
        --build-constraints requirements-dev.lock --out-dir "$dist" "$1"
}

rm -f "$dist"/runthrough-*.whl "$dist"/specserve-*.whl
for platform in "${@:-}"; do
    say "Building the engine for ${platform:-this machine}"
    SPECSERVE_PLATFORM=$platform SPECSERVE_NEED_NATIVE=1 build engine
done

say "Building the tester"
engine_wheels=("$dist"/specserve-*.whl)
if [ ${#engine_wheels[@]} -eq 1 ]; then
    export RUNTHROUGH_ENGINE_WHEEL=$PWD/${engine_wheels[0]}
fi
build .
du -h "$dist"/*.whl
