"""How many of the findings on other projects' current pages are true?

    python benchmarks/check_current.py record CLONES [--part PART] > after.tsv
    python benchmarks/check_current.py diff before.tsv after.tsv
    python benchmarks/check_current.py sample after.tsv [--per-rule COUNT]
    python benchmarks/check_current.py precision after.tsv

A record lists the findings of `runthrough check` on one part of `history/repositories.tsv`.
`history/README.md` says how to make CLONES, and how a finding is labelled.
"""

import argparse
import csv
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import NamedTuple

from check_history import MANIFESTS, CannotRun, git, read_rows, run_check

Key = tuple[str, str, int, str]
Labels = dict[Key, str]


class Finding(NamedTuple):
    repository: str
    path: str
    line: int
    rule: str
    severity: str
    message: str

    @property
    def key(self) -> Key:
        """A finding keeps its label when its message or its severity changes."""
        return self.repository, self.path, self.line, self.rule


def main() -> int:
    args = parse_arguments()
    if args.command == "record":
        return record(args.clones, read_rows(args.manifests / "repositories.tsv"), args.part)
    labels = read_labels(args.manifests / "labels.tsv")
    findings = read_record(args.record)
    if args.command == "diff":
        write_rows(differences(read_record(args.earlier), findings, labels))
    elif args.command == "sample":
        write_rows(each for each in sample(findings, args.per_rule) if each.key not in labels)
    else:
        report_precision(findings, labels)
    return 0


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--manifests", type=Path, default=MANIFESTS)
    commands = parser.add_subparsers(dest="command", required=True)

    command = commands.add_parser("record", help="print the findings on each repository of a part")
    command.add_argument("clones", type=Path)
    command.add_argument("--part", default="tuning")

    command = commands.add_parser("diff", help="print the findings that went, and those that came")
    command.add_argument("earlier", type=Path)
    command.add_argument("record", type=Path)

    command = commands.add_parser("sample", help="print the findings that are next to be labelled")
    command.add_argument("record", type=Path)
    command.add_argument("--per-rule", type=int, default=10)

    command = commands.add_parser("precision", help="count the true findings of each rule")
    command.add_argument("record", type=Path)
    return parser.parse_args()


def record(clones: Path, repositories: list[dict[str, str]], part: str) -> int:
    chosen = [row for row in repositories if row["part"] == part]
    if not chosen:
        sys.exit(f"no repository is in the part {part!r}")
    status = 0
    write_rows([Finding._fields])
    for row in chosen:
        try:
            write_rows(findings_in(clones, row["repository"], row["current"]))
        except CannotRun as reason:
            print(f"{row['repository']} was not run: {reason}", file=sys.stderr)
            status = 1
    return status


def findings_in(clones: Path, repository: str, commit: str) -> Iterator[Finding]:
    clone = clones / repository.replace("/", "+")
    if git(clone, "rev-parse", "HEAD").strip() != commit:
        raise CannotRun(f"check out {commit} in {clone}")
    for each in run_check(clone, "."):
        yield Finding(repository, *(each[field] for field in Finding._fields[1:]))


def differences(
    earlier: list[Finding], later: list[Finding], labels: Labels
) -> Iterator[Sequence[object]]:
    for change, these, others in (("went", earlier, later), ("came", later, earlier)):
        shared = {each.key for each in others}
        for each in these:
            if each.key not in shared:
                yield change, labels.get(each.key, "unlabelled"), *each


def sample(findings: list[Finding], per_rule: int) -> Iterator[Finding]:
    """The repositories take turns, so that no large one decides a rule's precision."""
    by_rule: dict[str, dict[str, list[Finding]]] = defaultdict(lambda: defaultdict(list))
    for each in sorted(findings, key=lambda each: sha256(repr(each.key).encode()).digest()):
        by_rule[each.rule][each.repository].append(each)
    for rule in sorted(by_rule):
        turns = chain.from_iterable(zip_longest(*by_rule[rule].values()))
        yield from islice(filter(None, turns), per_rule)


def report_precision(findings: list[Finding], labels: Labels) -> None:
    by_rule: dict[str, Counter[str]] = defaultdict(Counter)
    by_severity: dict[str, Counter[str]] = defaultdict(Counter)
    for each in findings:
        label = labels.get(each.key, "unlabelled")
        by_rule[each.rule][label] += 1
        by_severity[f"all {each.severity}s"][label] += 1
    for name, tally in sorted(by_rule.items()) + sorted(by_severity.items()):
        labelled = tally["true"] + tally["false"]
        share = f"{tally['true'] / labelled:.0%}" if labelled else "-"
        print(f"{name:26}{tally.total():5} found, {tally['true']} of {labelled} true ({share})")


def read_record(path: Path) -> list[Finding]:
    return [Finding(line=int(row.pop("line")), **row) for row in read_rows(path)]


def read_labels(path: Path) -> Labels:
    return {
        (row["repository"], row["path"], int(row["line"]), row["rule"]): row["label"]
        for row in read_rows(path)
    }


def write_rows(rows: Iterable[Sequence[object]]) -> None:
    csv.writer(sys.stdout, delimiter="\t", lineterminator="\n").writerows(rows)


if __name__ == "__main__":
    sys.exit(main())
