#!/usr/bin/env bash
# Usage: test-fresh-debian.sh [TARGET...]
# Runs the README's two commands, or these targets, on a clone of HEAD. They run in a Debian 12
# container that has only what the README asks for: Python, make and a Docker daemon.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/common.sh

BASE=${BASE_IMAGE:-debian:12}
[ $# -gt 0 ] || set -- test-docs test

inside() { docker exec --workdir /root "$container" "$@"; }

install_what_the_readme_asks() {
    inside apt-get update -qq
    inside env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        python3 make docker.io ca-certificates >/dev/null
    # Behind a proxy that re-signs TLS, installers need the certificates this host trusts.
    if [ -n "${SSL_CERT_FILE:-}" ]; then
        docker cp --follow-link "$SSL_CERT_FILE" "$container:/etc/ssl/certs/ca-certificates.crt"
    fi
}

start_docker() {
    docker exec --detach "$container" sh -c 'dockerd >/var/log/dockerd.log 2>&1'
    inside timeout 60 sh -c 'until docker info >/dev/null 2>&1; do sleep 1; done' ||
        { inside tail /var/log/dockerd.log && exit 1; }
}

# A daemon of its own needs the privileges, and keeps the images and ports apart from this host's.
container=$(docker run --detach --init --privileged --volume /var/lib/docker \
    --env-file <(env | grep '^HF_HUB_' || true) "$BASE" sleep infinity)
clone=$(mktemp -d)
trap 'rm -rf "$clone"; docker rm --force --volumes "$container" >/dev/null' EXIT

git clone --quiet --depth 1 "file://$PWD" "$clone"
docker cp "$clone" "$container:/root/runthrough"
with_progress "Installing Python, make and Docker in $BASE" install_what_the_readme_asks
with_progress "Starting its Docker daemon" start_docker
for target in "$@"; do
    started=$SECONDS
    inside make --directory runthrough "$target"
    say "make $target passed in $((SECONDS - started)) s"
done
