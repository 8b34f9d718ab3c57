"""How many of the findings on other projects' current pages are true?

    python benchmarks/check_current.py CLONES [--part tuning|fresh]

CLONES is as for `check_history.py`. Each is read at its commit in `history/repositories.tsv`.
A sample of the findings is looked up in `history/labels.tsv`. One with no label is printed as a row
for that file, and the exit status is then 1.
"""

import argparse
import csv
import sys
from collections import Counter
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

from check_history import PARTS, CannotRun, borrow, check_out

from runthrough.check.analysis import analyse_page
from runthrough.check.checking import check_page
from runthrough.findings import Finding, Severity
from runthrough.pages import Page, PageError, find_pages, read_page
from runthrough.programs.description import load_catalog

MANIFESTS = Path(__file__).with_name("history")
KEY = ("repository", "commit", "path", "line", "kind", "severity")
SAMPLE = 6  # errors of each repository, and as many warnings, so that no large one decides


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("clones", type=Path)
    parser.add_argument("--part", choices=(*PARTS, "fresh"), default="set-aside")
    args = parser.parse_args()
    labels = {tuple(row[key] for key in KEY): row["label"] for row in rows_of("labels.tsv")}
    tally: Counter[str] = Counter()
    for row in (row for row in rows_of("repositories.tsv") if row["part"] == args.part):
        clone = args.clones.resolve() / row["repository"].replace("/", "+")
        with TemporaryDirectory() as scratch:
            tree = Path(scratch, row["repository"].partition("/")[2])
            try:
                borrow(clone, tree, row["repository"])
                check_out(tree, row["current"])
            except CannotRun as reason:
                sys.exit(f"{clone}: {reason}")
            findings = list(findings_in(tree, tally))
        for finding in sample_of(findings, tree):
            path = Path(finding.path).relative_to(tree).as_posix()
            key = row["repository"], row["current"], path, str(finding.line), finding.rule
            label = labels.get((*key, finding.severity), "unlabelled")
            tally[f"{finding.severity} {label}"] += 1
            if label == "unlabelled":
                print(*key, finding.severity, "?", finding.message, sep="\t")
    report(tally)
    return 1 if any(tally[f"{severity} unlabelled"] for severity in Severity) else 0


def rows_of(name: str) -> list[dict[str, str]]:
    with (MANIFESTS / name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def findings_in(tree: Path, tally: Counter[str]) -> Iterator[Finding]:
    for path in find_pages([str(tree)]):
        try:
            page = read_page(path)
        except PageError:
            tally["unreadable"] += 1
            continue
        findings = check_page(page).findings
        tally.update(["pages", *(finding.severity for finding in findings)])
        tally.update(command_blocks(page))
        yield from findings


def command_blocks(page: Page) -> Iterator[str]:
    """Whether each block that holds shell commands is understood. Python is not counted."""
    analysis = analyse_page(page, load_catalog())
    for block in {block for block, script in analysis.scripts if script.commands}:
        is_unknown = any(block in world.not_understood for world in analysis.worlds)
        yield "not understood" if is_unknown else "understood"


def sample_of(findings: list[Finding], tree: Path) -> Iterator[Finding]:
    def order(finding: Finding) -> bytes:
        path = Path(finding.path).relative_to(tree).as_posix()
        return sha256(f"{path}:{finding.line}".encode()).digest()

    for severity in Severity:
        yield from sorted((f for f in findings if f.severity is severity), key=order)[:SAMPLE]


def report(tally: Counter[str]) -> None:
    def share(name: str, part: int, rest: int) -> None:
        print(f"{name}: {part} of {part + rest} ({part / max(part + rest, 1):.0%})")

    print(f"{tally['pages']} pages, {tally['unreadable']} unreadable")
    share("command blocks understood", tally["understood"], tally["not understood"])
    for each in Severity:
        name = f"{tally[each]} {each}s, {tally[f'{each} unlabelled']} unlabelled; true"
        share(name, tally[f"{each} true"], tally[f"{each} false"])


if __name__ == "__main__":
    sys.exit(main())
