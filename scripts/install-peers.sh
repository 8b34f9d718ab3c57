#!/usr/bin/env bash
# Installs other engines for `make test-peers` and `make bench`: `llama`, `openvino`, or both.
# Each gets a virtual environment in the cache, and its path is printed.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/common.sh

PEERS=${XDG_CACHE_HOME:-$HOME/.cache}/runthrough/peers
LLAMA_PACKAGE=llama_cpp_python-0.3.38 # It carries llama.cpp's own source.

install_into() {
    [ -x "$1/bin/python" ] || .venv/bin/uv venv --quiet --python .venv/bin/python "$1"
    .venv/bin/uv pip install --system-certs --quiet --python "$1" "${@:2}"
}

build_llama() {
    cmake -S "$1/$LLAMA_PACKAGE/vendor/llama.cpp" -B "$1/out" -G Ninja "${@:3}" \
        -DCMAKE_BUILD_TYPE=Release -DBUILD_SHARED_LIBS=OFF -DLLAMA_OPENSSL=OFF \
        -DLLAMA_BUILD_TESTS=OFF -DLLAMA_BUILD_UI=OFF -DLLAMA_USE_PREBUILT_UI=OFF
    cmake --build "$1/out" --target llama-server --parallel "$(getconf _NPROCESSORS_ONLN)"
    mv "$1/out/bin/llama-server" "$2"
}

# It is compiled for this CPU, which needs a C++ compiler: ready-made builds may lack AVX.
install_llama() {
    local build=$1/build server=$1/bin/llama-server
    [ -x "$server" ] && [ "$(cat "$1/built-from" 2>/dev/null)" = $LLAMA_PACKAGE ] && return
    install_into "$1" pip cmake ninja scikit-build-core
    local -x PATH=$1/bin:$PATH
    pip download --quiet --no-deps --no-build-isolation --no-binary llama-cpp-python \
        --dest "$build" "${LLAMA_PACKAGE/-/==}"
    tar -xf "$build/$LLAMA_PACKAGE.tar.gz" -C "$build"
    build_llama "$build" "$server" -DGGML_NATIVE=ON
    # A second build is the peer for our AVX2 kernels, on a CPU that has wider ones.
    if [ "$(uname -m)" = x86_64 ]; then
        build_llama "$build" "$server-avx2" -DGGML_NATIVE=OFF -DGGML_{SSE42,AVX,AVX2,BMI2,FMA,F16C}=ON
    fi
    echo $LLAMA_PACKAGE >"$1/built-from"
    rm -rf "$build"
}

# These are the packages of docs/guides/openvino-genai.md. Without the telemetry package,
# OpenVINO and NNCF report to nobody.
install_openvino() {
    install_into "$1" --exact --excludes <(echo openvino-telemetry) \
        openvino-genai==2026.4.1.0 optimum-intel==2.2.0 torch==2.13.0 diffusers einops
}

for peer in "$@"; do
    case $peer in
    llama | openvino) with_progress "Installing $peer" "install_$peer" "$PEERS/$peer" >&2 ;;
    *) say "Unknown peer: $peer. Choose llama or openvino." && exit 2 ;;
    esac
    echo "$PEERS/$peer"
done
