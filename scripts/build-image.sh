#!/usr/bin/env bash
# Builds the `specserve` image, on a base made here if the usual one cannot be pulled.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/common.sh

USUAL_BASE=python:3.11-slim
LOCAL_BASE=runthrough-base:bookworm
CA_BUNDLE=/etc/ssl/certs/ca-certificates.crt

have_image() { docker image inspect "$1" >/dev/null 2>&1; }

pull_usual_base() { timeout 300 docker pull --quiet "$USUAL_BASE" >/dev/null 2>&1; }

make_local_base() (
    have debootstrap || install_packages debootstrap
    root=$(mktemp -d)
    trap 'rm -rf --one-file-system "$root"' EXIT
    chmod 755 "$root"
    debootstrap --variant=minbase --include=python3,python3-venv,ca-certificates \
        bookworm "$root" >/dev/null
    rm -f "$root"/var/cache/apt/archives/*.deb
    # Behind a proxy that re-signs TLS, installers need the certificates this host trusts.
    cp "${SSL_CERT_FILE:-$CA_BUNDLE}" "$root$CA_BUNDLE"
    tar -C "$root" -c . | docker import \
        --change "ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin" \
        --change "ENV PIP_CERT=$CA_BUNDLE SSL_CERT_FILE=$CA_BUNDLE" - "$LOCAL_BASE" >/dev/null
)

# Whether .venv has this build of torch, for the Python that the image has.
venv_has_torch() {
    local version=$1 image=$2
    local probe='import platform, sysconfig as s
print(s.get_python_version(), s.get_platform(), platform.libc_ver()[0])'
    compgen -G ".venv/lib/python*/site-packages/torch-$version.dist-info" >/dev/null &&
        [ "$(.venv/bin/python -c "$probe")" = \
            "$(docker run --rm --network none --entrypoint python3 "$image" -c "$probe")" ]
}

# The legacy builder cannot mount a cache, so the files go in through a stopped container.
copy_torch_from_venv() (
    container=$(docker create "$1")
    trap 'docker rm "$container" >/dev/null' EXIT
    .venv/bin/python scripts/pack_torch.py | docker cp - "$container:/"
    docker commit "$container" "$2" >/dev/null
)

# Shows each step and its output, without the layers' ids, or the red of standard error.
build() {
    docker build --file engine/Dockerfile --build-arg "BASE_IMAGE=$base" "$@" . |
        awk '{ gsub(/\033\[[0-9]*m/, "") }
            !/^( ---> |Removing intermediate|Sending build|Successfully built)/ { print; fflush() }'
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

id_file=$(mktemp)
trap 'rm -f "$id_file"' EXIT
with_progress "Preparing $base" build --target base --iidfile "$id_file"
prepared=$(cat "$id_file")

index=$(torch_index)
# torch's own indexes end in the label of their builds, as in 2.6.0+cpu. PyPI's build has none.
version=$(sed -n 's/^torch==//p' requirements-dev.lock)${index:++$(basename "$index")}
torch_image=runthrough-torch:${version/+/-}-${prepared:7:12}
if ! have_image "$torch_image"; then
    if venv_has_torch "$version" "$prepared"; then
        with_progress "Copying torch from .venv" copy_torch_from_venv "$prepared" "$torch_image"
    else
        say "The image gets its own download of torch: .venv has no $version for its Python"
        torch_image=base
    fi
fi

with_progress "Building the image" build --tag "${IMAGE:-specserve}" \
    --build-arg "TORCH_IMAGE=$torch_image" --build-arg "TORCH_INDEX=$index"
