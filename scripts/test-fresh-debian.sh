#!/usr/bin/env bash
# Usage: test-fresh-debian.sh [TARGET...]
# Runs the README's two commands, or these targets, on a clone of HEAD. They run in a Debian 12
# container that has only what the README asks for: Python, make, and Docker, with this host's daemon.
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
}

shared=$(mktemp -d)
trap 'rm -rf "$shared"' EXIT
chmod 755 "$shared"

# The pages' containers start beside this one, so it must see the same ports and folders as they do.
options=(--network host --volume /var/run/docker.sock:/var/run/docker.sock)
options+=(--volume "$shared:$shared" --env "TMPDIR=$shared")
# Behind a proxy that re-signs TLS, installers need the certificates this host trusts.
if [ -n "${SSL_CERT_FILE:-}" ]; then
    options+=(--volume "$(realpath "$SSL_CERT_FILE"):/host.crt:ro")
    options+=(--env SSL_CERT_FILE=/host.crt --env PIP_CERT=/host.crt)
fi
container=$(docker create --init "${options[@]}" --env-file <(env | grep '^HF_HUB_' || true) \
    "$BASE" sleep infinity)
trap 'inside find "$shared" -mindepth 1 -delete || true
    docker rm --force "$container" >/dev/null; rm -rf "$shared"' EXIT
docker start "$container" >/dev/null

git clone --quiet --depth 1 "file://$PWD" "$shared/clone"
docker cp "$shared/clone" "$container:/root/runthrough"
with_progress "Installing Python, make and Docker's client in $BASE" install_what_the_readme_asks
for target in "$@"; do
    started=$SECONDS
    inside make --directory runthrough "$target"
    say "make $target passed in $((SECONDS - started)) s"
done
