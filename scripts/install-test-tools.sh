#!/usr/bin/env bash
# Installs the programs that only `make test` needs. A test that lacks one is skipped, and says so.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/common.sh

packages=()
have nvim || packages+=(neovim) # a real client for the language server
# Ubuntu's package only installs a snap, which cannot start in a container.
if grep -qx 'ID=debian' /etc/os-release 2>/dev/null; then
    have chromium || have google-chrome || packages+=(chromium fonts-liberation)
fi
if [ "$(uname -sm)" = "Linux x86_64" ]; then
    have gcc || packages+=(gcc libc6-dev)                 # the sanitizers
    have qemu-aarch64 || packages+=(qemu-user)            # NEON
    [ -d /usr/include/simde ] || packages+=(libsimde-dev) # AVX-512
fi
if [ ${#packages[@]} -gt 0 ]; then
    install_packages "${packages[@]}" || say "Going on without ${packages[*]}"
fi
