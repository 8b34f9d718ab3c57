name: Wheels

on:
  push:
    tags: ["v*"]
  pull_request:
    paths:
      - .github/workflows/wheels.yml
      - engine/hatch_build.py
      - engine/pyproject.toml
      - engine/specserve/native/**
      - hatch_metadata.py
      - pyproject.toml
      - scripts/build-wheels.sh
  workflow_dispatch:

permissions:
  contents: read

jobs:
  # Zig cross-compiles, and the library uses nothing of Python's, so one machine builds them all.
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make dist PLATFORMS="linux-x86_64 linux-aarch64 windows-x86_64 macos-arm64"
      - uses: actions/upload-artifact@v4
        with:
          name: wheels
          path: dist/*.whl
          compression-level: 0

  test:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, windows-2022, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    defaults:
      run:
        shell: bash
    env:
      UV_SYSTEM_PYTHON: "1"
      UV_TORCH_BACKEND: cpu
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/download-artifact@v4
        with:
          name: wheels
          path: dist
      - name: Install this system's wheels
        run: |
          python -m pip install uv
          uv pip install --no-index --find-links dist --no-deps runthrough specserve
          uv pip install -r pyproject.toml -r engine/pyproject.toml
      - run: runthrough check demos
      - name: See the native back end answer
        run: python scripts/smoke_test.py specserve
