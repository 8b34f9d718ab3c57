name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/huggingface
            ~/.cache/runthrough/downloads/huggingface
          key: models-${{ runner.os }}-${{ hashFiles('demos/*/README.md') }}
          restore-keys: models-${{ runner.os }}-
      - name: Install Wine
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq --no-install-recommends wine wine64 gcc-mingw-w64-x86-64-win32
      - name: Install the sandbox
        # Ubuntu 24.04 otherwise denies bubblewrap its user namespace.
        run: |
          sudo apt-get install -y -qq --no-install-recommends bubblewrap slirp4netns
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Install the test tools
        run: sudo scripts/install-test-tools.sh
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run
      - name: Annotate the pages, and write JUnit
        if: ${{ !cancelled() }}
        run: |
          .venv/bin/runthrough check README.md demos docs examples --format github
          if [ -f build/routes.json ]; then
            .venv/bin/runthrough merge build/routes.json --format github --report build/routes.xml
          fi
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: routes-linux
          path: build/routes.*
      - uses: actions/upload-pages-artifact@v3
        with:
          path: site

  windows:
    runs-on: windows-2022
    timeout-minutes: 60
    env:
      HF_HUB_DISABLE_SYMLINKS_WARNING: "1"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/cache@v4
        with:
          path: ~/.cache/runthrough/downloads/huggingface
          key: models-${{ runner.os }}-${{ hashFiles('demos/*/README.md') }}
          restore-keys: models-${{ runner.os }}-
      - uses: ./
        with:
          paths: demos examples
          routes: windows powershell
          require: windows powershell
          extras: engine
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: routes-windows
          path: |
            runthrough.json
            runthrough.xml

  macos:
    runs-on: macos-15
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/cache@v4
        with:
          path: ~/.cache/runthrough/downloads/huggingface
          key: models-${{ runner.os }}-${{ hashFiles('demos/*/README.md') }}
          restore-keys: models-${{ runner.os }}-
      - name: Install a current bash
        run: brew install bash
      - uses: ./
        with:
          # The fast-draft demo needs nearly all of this runner's 7 GB.
          paths: demos/eagle3 demos/mtp examples
          routes: linux
          require: linux
          extras: engine
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: routes-macos
          path: |
            runthrough.json
            runthrough.xml

  site:
    if: github.event_name == 'push'
    needs: linux
    runs-on: ubuntu-24.04
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v4
