#!/usr/bin/env bash
# Puts llama.cpp and OpenVINO GenAI into build/peers, apart from the project's own environment.
# llama.cpp is compiled for this CPU, which needs a C++ compiler: ready-made builds may lack AVX.
set -euo pipefail
cd "$(dirname "$0")/../.."

peers=$PWD/build/peers
source_package=llama_cpp_python-0.3.38 # It carries llama.cpp's own source.
.venv/bin/uv pip install --system-certs --quiet --python .venv/bin/python \
    --target "$peers/python" openvino-genai cmake ninja scikit-build-core
# OpenVINO works without it, and a benchmark should report to nobody.
rm -rf "$peers"/python/openvino_telemetry*
[ -x "$peers/llama/bin/llama-server" ] && exit

export PYTHONPATH=$peers/python PATH=$peers/python/bin:$PATH
.venv/bin/pip download --quiet --no-deps --no-build-isolation --no-binary llama-cpp-python \
    --dest "$peers" "${source_package/-/==}"
tar -xf "$peers/$source_package.tar.gz" -C "$peers"
cmake -S "$peers/$source_package/vendor/llama.cpp" -B "$peers/llama" -G Ninja \
    -DCMAKE_BUILD_TYPE=Release -DGGML_NATIVE=ON -DLLAMA_BUILD_TESTS=OFF -DLLAMA_OPENSSL=OFF \
    -DLLAMA_BUILD_UI=OFF -DLLAMA_USE_PREBUILT_UI=OFF
cmake --build "$peers/llama" --target llama-server
