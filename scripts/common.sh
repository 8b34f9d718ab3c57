# shellcheck shell=bash
# Shared by the set-up scripts, which source it.

say() { printf '==> %s\n' "$*" >&2; }

have() { command -v "$1" >/dev/null 2>&1; }

# Announces a slow command, and says every 20 seconds that it is still running.
with_progress() {
    local title=$1 status=0 ticker
    shift
    say "$title"
    (
        started=$SECONDS next=20
        # Short sleeps, detached from the output, so that nothing outlives the script for long.
        while sleep 1 >/dev/null 2>&1 && kill -0 $$ 2>/dev/null; do
            if [ $((SECONDS - started)) -ge $next ]; then
                printf '    %s: %d s so far\n' "$title" $((SECONDS - started)) >&2
                next=$((next + 20))
            fi
        done
    ) >/dev/null &
    ticker=$!
    # Called plainly, so that `set -e` still holds inside a function.
    "$@"
    status=$?
    kill "$ticker" 2>/dev/null || true
    wait "$ticker" 2>/dev/null || true
    return "$status"
}

# Installs Debian packages as root. Anyone else is told the line to run, and gets status 1.
install_packages() {
    if [ "$(id -u)" -ne 0 ] || ! have apt-get; then
        say "Missing: $*. On Debian or Ubuntu: sudo apt-get install $*"
        return 1
    fi
    # Set-up runs two scripts at once, and apt fails rather than wait for its own locks.
    local apt=(flock --close /var/lib/apt apt-get -qq)
    # One unreachable third-party source makes `update` fail without harming the others.
    with_progress "Reading the package lists" "${apt[@]}" update || true
    DEBIAN_FRONTEND=noninteractive with_progress "Installing $*" \
        "${apt[@]}" install -y --no-install-recommends "$@" >/dev/null
}

# Makes an environment in a folder, with one package. Status 1 where there is no conda.
install_from_conda_forge() {
    local installer
    for installer in micromamba mamba conda; do
        if have "$installer"; then
            with_progress "Installing $2 from conda-forge" \
                "$installer" create --yes --quiet --prefix "$1" \
                --channel conda-forge --override-channels "$2" >/dev/null
            return
        fi
    done
    return 1
}

# A fresh machine has Python before it has curl, and must get the same answer both times.
answers() {
    if have curl; then
        curl -fsIL --max-time 10 "$1"
    else
        "${PYTHON:-python3}" -c 'import sys, urllib.request as r; r.urlopen(sys.argv[1], timeout=10)' "$1"
    fi >/dev/null 2>&1
}

# Prints the index to take torch from: its CPU build where that can be reached, else nothing,
# which means PyPI's. Set TORCH_INDEX, even to nothing, to choose for yourself.
torch_index() {
    local cpu=https://download.pytorch.org/whl/cpu
    if [ -n "${TORCH_INDEX+set}" ]; then
        echo "$TORCH_INDEX"
    elif ! have nvidia-smi && answers "$cpu/torch/"; then
        echo "$cpu"
    fi
}
