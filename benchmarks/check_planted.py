"""How many planted faults does `runthrough check` find in real pages?

    python benchmarks/check_planted.py FOLDER [--per-kind 20] [--seed 1] [--missed]

Faults come from `runthrough.mutate`, which reads only the page's text. Each kind gives at most
`--per-kind` of them, drawn at random, so that the common and easy kinds do not swamp the rest. A
fault is found when the page gains a finding that it did not have.
"""

import argparse
from collections import Counter, defaultdict
from random import Random

from runthrough.check.checking import check_page
from runthrough.findings import Severity, new_findings
from runthrough.mutate import mutants_of
from runthrough.pages import parse_page, read_page
from runthrough.pages.search import search

# The kinds that reading can reveal. A dropped optional flag or a false output takes a run.
GROUPS = {
    "speculation": "drop-draft change-draft refused-parameter",
    "paths": "change-path change-mount container-path change-folder change-tree",
    "requests": "change-port change-model change-endpoint break-json",
    "prose": "falsify-prose rename-in-prose change-device",
    "shell": """drop-continuation wrong-continuation space-after-continuation dangling-continuation
        stranded-options drop-quote run-together bash-in-cmd misspell-flag drop-value not-json""",
    "page": """drop-labels wrong-language drop-step-for-one-system change-twin drop-fence
        conflict-marker placeholder hide-commands""",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder")
    parser.add_argument("--per-kind", type=int, default=20)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--missed", action="store_true", help="print each fault that was missed")
    args = parser.parse_args()

    pages = [read_page(path) for path in search([args.folder]).pages]
    before = {page: check_page(page).findings for page in pages}
    by_kind = defaultdict(list)
    for page in pages:
        for mutant in mutants_of(page, args.seed):
            if not mutant.harmless:
                by_kind[mutant.kind].append((page, mutant))

    random, total = Random(args.seed), Counter()
    for group, kinds in GROUPS.items():
        tally = Counter()
        for kind in kinds.split():
            for page, mutant in random.sample(
                by_kind[kind], min(args.per_kind, len(by_kind[kind]))
            ):
                after = check_page(parse_page(mutant.text(page), page.path)).findings
                new = new_findings(before[page], after)
                is_error = any(finding.severity is Severity.ERROR for finding in new)
                tally.update(planted=1, found=bool(new), errors=is_error)
                if args.missed and not new:
                    print(f"{page.path}:{mutant.line} {kind}", *mutant.diff(page)[:4], sep="\n    ")
        report(group, tally)
        total += tally
    report("all", total)


def report(name: str, tally: Counter) -> None:
    planted = tally["planted"] or 1
    found, errors = (f"{tally[key]:4} ({tally[key] / planted:.1%})" for key in ("found", "errors"))
    print(f"{name:12} {tally['planted']:4} planted, {found} found, {errors} as errors")


if __name__ == "__main__":
    main()
