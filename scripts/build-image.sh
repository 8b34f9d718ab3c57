#!/usr/bin/env bash
# Builds the `specserve` image, on a base made here if the usual one cannot be pulled.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/common.sh

USUAL_BASE=python:3.11-slim
LOCAL_BASE=runthrough-base:bookworm
CONDA_TORCH=2.13
CA_BUNDLE=/etc/ssl/certs/ca-certificates.crt

have_image() { docker image inspect "$1" >/dev/null 2>&1; }

pull_usual_base() { timeout 300 docker pull --quiet "$USUAL_BASE" >/dev/null 2>&1; }

make_local_base() (
    have mmdebstrap || install_packages mmdebstrap
    # Behind a proxy that re-signs TLS, installers need the certificates this host trusts.
    mmdebstrap --quiet --variant=apt --include=python3,python3-venv,ca-certificates \
        --dpkgopt='path-exclude=/usr/share/man/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
        --customize-hook="upload '${SSL_CERT_FILE:-$CA_BUNDLE}' $CA_BUNDLE" bookworm - |
        docker import --change "ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin" \
            --change "ENV PIP_CERT=$CA_BUNDLE SSL_CERT_FILE=$CA_BUNDLE" - "$LOCAL_BASE" >/dev/null
)

# Saves the first image, with conda-forge's Python and torch as its /opt/venv, as the second.
add_conda_torch() (
    root=$(mktemp -d)
    container=$(docker create "$1" true)
    trap 'rm -rf "$root"; docker rm "$container" >/dev/null' EXIT
    micromamba create --yes --quiet --prefix "$root/venv" --relocate-prefix /opt/venv \
        --channel conda-forge --override-channels python=3.11 "pytorch=$CONDA_TORCH=cpu_generic*"
    tar -C "$root" --mode a+rX --exclude venv/include --exclude venv/conda-meta -c venv |
        docker cp - "$container:/opt"
    docker commit "$container" "$2" >/dev/null
)

# Shows each step and its output, without the layers' ids.
build() {
    docker build --file engine/Dockerfile "$@" . |
        { grep --line-buffered -vE '^( ---> |Removing intermediate|Sending build)' || true; }
}

if ! docker info >/dev/null 2>&1; then
    say "No Docker daemon answers, so the image is not built: https://docs.docker.com/engine/install/"
    exit 0
fi

if [ -n "${BASE_IMAGE:-}" ]; then
    base=$BASE_IMAGE
elif have_image "$LOCAL_BASE"; then
    base=$LOCAL_BASE
elif have_image "$USUAL_BASE" || with_progress "Pulling $USUAL_BASE" pull_usual_base; then
    base=$USUAL_BASE
elif [ "$(id -u)" -ne 0 ]; then
    say "$USUAL_BASE cannot be pulled, and making a base needs root: sudo make image"
    exit 0
else
    say "$USUAL_BASE cannot be pulled"
    with_progress "Making $LOCAL_BASE from Debian's packages" make_local_base
    base=$LOCAL_BASE
fi

index=$(torch_index)
# Where PyTorch's index is out of reach, conda-forge has the only other CPU build.
if [ -z "$index${TORCH_INDEX+set}" ] && ! have nvidia-smi && have micromamba &&
    [ "$(uname)" = Linux ]; then
    have_image "$base" || docker pull --quiet "$base"
    base_id=$(docker image inspect --format '{{.Id}}' "$base")
    with_torch=runthrough-torch:$CONDA_TORCH-${base_id:7:12}
    have_image "$with_torch" ||
        with_progress "Adding torch from conda-forge" add_conda_torch "$base" "$with_torch"
    base=$with_torch
fi

with_progress "Building the image" build --tag "${IMAGE:-specserve}" \
    --build-arg "BASE_IMAGE=$base" --build-arg "TORCH_INDEX=$index"
