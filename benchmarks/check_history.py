"""How many faults that other projects published, and later mended, does `runthrough check` find?

    python benchmarks/check_history.py CLONES [--part tuning] [--ask-hub] [--ask-programs]

CLONES holds a clone of each repository in `history/repositories.tsv`, named OWNER+NAME. A fault is
found when a finding points into the faulty command, and the mending commit makes that finding go.
`history/README.md` says how the faults were chosen.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import runthrough

PARTS = ("tuning", "set-aside")
MANIFESTS = Path(__file__).with_name("history")
TESTER = Path(runthrough.__file__).resolve().parents[1]
Finding = dict[str, Any]


@dataclass(frozen=True)
class Fault:
    repository: str
    commit: str
    path: str
    line: int
    command_lines: range
    kind: str
    label: str
    evidence: str = ""  # `inside` or `outside` the page and its repository


class CannotRun(Exception):
    """The clone or the commit is missing, or `check` gave no report."""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("clones", type=Path)
    parser.add_argument("--part", choices=PARTS, help="measure only this part")
    parser.add_argument("--manifests", type=Path, default=MANIFESTS)
    passed_on = {"action": "append_const", "dest": "options", "help": "pass this option to `check`"}
    for option in ("--ask-hub", "--ask-programs"):
        parser.add_argument(option, const=option, default=[], **passed_on)
    args = parser.parse_args()

    not_run = 0
    for part in [args.part] if args.part else PARTS:
        faults = read_faults(args.manifests / f"{part}.tsv")
        outcomes = measure(faults, args.clones, args.options, in_detail=part == "tuning")
        for kind in sorted({fault.kind for fault in faults}):
            report(f"{part} {kind}", [outcomes[fault] for fault in faults if fault.kind == kind])
        for place in sorted({fault.evidence for fault in faults} - {""}):
            theirs = [outcomes[fault] for fault in faults if fault.evidence == place]
            report(f"{part} evidence {place}", theirs)
        report(f"{part} all", list(outcomes.values()))
        not_run += list(outcomes.values()).count("not-run")
    return 1 if not_run else 0


def read_faults(manifest: Path) -> list[Fault]:
    faults = []
    for row in read_rows(manifest):
        first, last = map(int, row.pop("command_lines").split("-"))
        line = int(row.pop("line"))
        faults.append(Fault(line=line, command_lines=range(first, last + 1), **row))
    return faults


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def measure(
    faults: list[Fault], clones: Path, options: list[str], in_detail: bool
) -> dict[Fault, str]:
    """Each fault's outcome: `error`, `warning`, `missed` or `not-run`."""
    outcomes = {}
    for repository, group in groupby(faults, lambda fault: fault.repository):
        clone = clones.resolve() / repository.replace("/", "+")
        with TemporaryDirectory() as scratch:
            tree = Path(scratch, repository.partition("/")[2])
            for fault in group:
                try:
                    if not tree.exists():
                        borrow(clone, tree, repository)
                    gone = findings_gone(fault, tree, options)
                    outcomes[fault] = min((each["severity"] for each in gone), default="missed")
                    note = " ".join(sorted({each["rule"] for each in gone}))
                except CannotRun as reason:
                    outcomes[fault], note = "not-run", str(reason)
                if in_detail:
                    place = f"{repository} {fault.commit[:10]} {fault.path}:{fault.line}"
                    print(outcomes[fault], place, fault.kind, fault.label, note, sep="\t")
    return outcomes


def borrow(clone: Path, tree: Path, repository: str) -> None:
    """Makes a work tree that reads the clone's objects, and neither copies nor changes them."""
    git(tree.parent, "clone", "--shared", "--no-checkout", str(clone), str(tree))
    git(tree, "remote", "set-url", "origin", f"https://github.com/{repository}.git")


def findings_gone(fault: Fault, tree: Path, options: list[str]) -> list[Finding]:
    """The findings in the faulty command, of the rules that say less about it after the mend."""
    check_out(tree, f"{fault.commit}^")
    old_text = (tree / fault.path).read_bytes().splitlines()
    before = findings_at(tree, fault.path, set(fault.command_lines), options)
    if not before:
        return []
    check_out(tree, fault.commit)
    new_text = (tree / fault.path).read_bytes().splitlines()
    lines = lines_after(fault.command_lines, old_text, new_text)
    after = findings_at(tree, fault.path, lines, options)
    fewer = Counter(each["rule"] for each in before) - Counter(each["rule"] for each in after)
    return [each for each in before if each["rule"] in fewer]


def check_out(tree: Path, commit: str) -> None:
    """A large file that the clone was made without is written empty."""
    for entry in git(tree, "rev-list", "--objects", "--no-walk", "--missing=print", commit).split():
        if entry.startswith("?") and len(entry) == 41:
            empty = git(tree, "hash-object", "-w", "--stdin").strip()
            git(tree, "update-ref", f"refs/replace/{entry[1:]}", empty)
    git(tree, "checkout", "--force", "--detach", commit)


def findings_at(tree: Path, page: str, lines: set[int], options: list[str]) -> list[Finding]:
    return [
        each
        for each in run_check(tree, *options, page)
        if Path(each["path"]) == Path(page) and lines & {each["line"], *each["related_lines"]}
    ]


def run_check(tree: Path, *arguments: str) -> list[Finding]:
    # -P keeps the other project's folders off the module path, so none of its code is imported.
    command = [sys.executable, "-P", "-m", "runthrough", "check", "--format=json", *arguments]
    environment = os.environ | {"PYTHONPATH": str(TESTER)}
    result = subprocess.run(command, cwd=tree, env=environment, capture_output=True, text=True)
    if result.returncode not in (0, 1) or not result.stdout:
        raise CannotRun(result.stderr.strip().rpartition("\n")[2])
    return json.loads(result.stdout)["findings"]


def lines_after(lines: range, old: list[bytes], new: list[bytes]) -> set[int]:
    """Where those lines of the old text stand in the new, with whatever was written among them."""
    moved: set[int] = set()
    for tag, start, end, new_start, new_end in SequenceMatcher(None, old, new, False).get_opcodes():
        if tag == "equal":
            moved.update(line - start + new_start for line in lines if start < line <= end)
        elif start < lines.stop and end >= lines.start - 1:
            moved.update(range(new_start + 1, new_end + 1))
    return moved


def git(folder: Path, *arguments: str) -> str:
    command = ["git", "-C", str(folder), *arguments]
    environment = os.environ | {"GIT_LFS_SKIP_SMUDGE": "1"}
    result = subprocess.run(command, env=environment, input=b"", capture_output=True)
    if result.returncode:
        raise CannotRun(result.stderr.decode(errors="replace").partition("\n")[0])
    return result.stdout.decode(errors="replace")


def report(name: str, outcomes: list[str]) -> None:
    tally = Counter(outcomes)
    ran, found = len(outcomes) - tally["not-run"], tally["error"] + tally["warning"]
    share = f"{found / ran:.0%}" if ran else "-"
    counts = f"{tally['error']} as errors, {tally['not-run']} not run"
    print(f"{name:28} found {found} of {ran} ({share}), {counts}", flush=True)


if __name__ == "__main__":
    sys.exit(main())
