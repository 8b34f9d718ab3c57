"""What programs that are not Python make of a page's flags."""

import pytest

from runthrough.check.rules import RULES
from runthrough.run.sandbox.start import why_unavailable

# It reads its words in turn, and has a flag that its help leaves out.
STRICT = """#!/bin/sh
for word; do case $word in
    --version) echo 'acme-store version 3.4'; exit;;
    --help) printf 'Commands:\\n  sync  Copy\\nOptions:\\n  --force  Overwrite\\n'
            [ "$1" = sync ] && echo '  --delete  Remove the rest'; exit;;
    --force | --hidden) ;;
    --delete) [ "$1" = sync ] || { echo "unknown option $word" >&2; exit 2; };;
    --*) echo "unknown option $word" >&2; exit 2;;
esac; done
"""
# It prints its help whatever else it is given.
LENIENT = """#!/bin/sh
[ "$1" = --version ] && echo 1.0.2 && exit
printf 'Options:\\n  --level N  How hard\\n  --fast  Less hard\\n  --help\\n' # and --hidden
"""
EXAMPLE = RULES["flag-not-in-help"]
REFUSED = 'refused-command: acme-store 3.4 refuses this: "unknown option {}"'
PAGES = {
    "acme-store sync a b --delete --force": [],
    "acme-store --hidden": [],
    "acme-store sync a b --froce": [REFUSED.format("--froce")],
    "acme-store --delete": [REFUSED.format("--delete")],
    "acme-store $(cat verb) --delete": [
        "not asked: its subcommand may be one that only a run would reveal"
    ],
    "acme-store sync -- --froce --force": [],
    EXAMPLE.page(right=True): [],
    EXAMPLE.page(right=False): [
        "flag-not-in-help: the help text of acme-pack 1.0.2 has no flag `--quick`"
    ],
    "acme-pack --hidden": [],
    "acme-pack other-program --quick": [],
}


@pytest.fixture(scope="module")
def said(machine, tmp_path_factory):
    if reason := why_unavailable():
        pytest.skip(reason)
    machine.add_program("acme-store", STRICT)
    machine.add_program("acme-pack", LENIENT)
    return machine.ask(tmp_path_factory.mktemp("pages"), list(PAGES))


@pytest.mark.parametrize("page", PAGES)
def test_a_flag_is_at_fault_only_on_the_programs_own_evidence(said, page):
    assert said[page] == PAGES[page]
