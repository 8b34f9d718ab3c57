#!/usr/bin/env bash
# Usage: pages.sh 'ROUTE...' PAGE...
# Runs those routes of the install page. What its Windows route installs then runs the pages.
set -euo pipefail
cd "$(dirname "$0")/../.."
. scripts/windows/common.sh

PARTS=build/windows
ROUTES=$1
shift

# The page's commands stay as written. These give them the locked versions, and a cache.
install_page() {
    UV_CONSTRAINT=requirements-dev.lock UV_BUILD_CONSTRAINT=requirements-dev.lock \
        in_wine python -m runthrough run docs/install.md --on-host --require all \
        --env 'UV_CACHE_DIR=C:\Cache\uv' --env 'PIP_CACHE_DIR=C:\Cache\pip' \
        --report "$PARTS/install-$1.json" --route "$@"
}

# Also after a failure, which the site's note must show.
join_reports() {
    .venv/bin/runthrough merge $PARTS/*.json --report build/windows.json || true
}

rm -rf $PARTS build/windows.json "$TEMPORARY"/runthrough-*
mkdir -p $PARTS
trap 'stop_wine; join_reports' EXIT

keep_wine_running
in_wine python -c "import locale; assert locale.getencoding() == 'cp1252'"
install_page windows --keep
for route in $ROUTES; do
    [ "$route" = windows ] || install_page "$route"
    report=$PARTS/pages-$route.json
    in_wine "$(installed)/Scripts/runthrough.exe" run "$@" --route "$route" --require all \
        --on-host --report "$report"
    # Without its library the engine would pass too, on torch.
    if ! grep -q 'Back end: native' "$report" || grep -q 'Back end: torch' "$report"; then
        say "The engine did not run on its native back end: see $report" && exit 1
    fi
done
