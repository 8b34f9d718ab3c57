#!/usr/bin/env bash
# Installs what tests the engine's C for other CPUs. Without it, those tests are skipped and say so.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/common.sh

[ "$(uname -sm)" = "Linux x86_64" ] || exit 0

packages=()
have gcc || packages+=(gcc libc6-dev)                 # the sanitizers
have qemu-aarch64 || packages+=(qemu-user)            # NEON
[ -d /usr/include/simde ] || packages+=(libsimde-dev) # AVX-512
if [ ${#packages[@]} -gt 0 ]; then
    install_packages "${packages[@]}" || say "Going on without ${packages[*]}"
fi
