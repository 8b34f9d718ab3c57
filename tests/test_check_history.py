"""The benchmarks on other projects' pages and history, on a repository made here."""

import csv
import subprocess
import sys
from pathlib import Path

import pytest

BENCHMARKS = Path(__file__).parent.parent / "benchmarks"
HEADER = "repository\tcommit\tpath\tline\tcommand_lines\tkind\tlabel\n"
RECORD_HEADER = "repository path line rule severity message"
BROKEN = "```bash\nvllm serve acme/chat\n  --port 8000\n```\n\n```bash\necho helo\n```\n"


def git(clone, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    return subprocess.check_output(["git", "-C", clone, *identity, *arguments], text=True).strip()


def commit(clone, page):
    (clone / "README.md").write_text(page)
    git(clone, "add", ".")
    git(clone, "commit", "-m", "Change the page")
    return git(clone, "rev-parse", "HEAD")


@pytest.fixture
def clone(tmp_path):
    clone = tmp_path / "acme+chat"
    git(tmp_path, "init", clone.name)
    (clone / "argparse.py").write_text("raise SystemExit('the project was imported')")
    (clone / "large.bin").write_text("weights")
    commit(clone, BROKEN)
    return clone


def run_benchmark(clone, part, *rows):
    folder = clone.parent
    (folder / f"{part}.tsv").write_text(HEADER + "".join("\t".join(row) + "\n" for row in rows))
    command = [sys.executable, BENCHMARKS / "check_history.py", folder, "--manifests", folder]
    result = subprocess.run([*command, "--part", part], capture_output=True, text=True)
    assert not result.stderr
    return result.returncode, [" ".join(line.split()) for line in result.stdout.splitlines()]


def test_a_finding_counts_only_if_it_is_in_the_command_and_the_mend_removes_it(clone):
    moved = commit(clone, "# Serve\n\nStart here.\n\n" + BROKEN)
    commit(clone, BROKEN)
    mended = commit(clone, BROKEN.replace("chat\n", "chat \\\n").replace("helo", "hello"))
    status, lines = run_benchmark(
        clone,
        "tuning",
        ("acme/chat", mended, "README.md", "2", "2-3", "continuation", "lost backslash"),
        ("acme/chat", mended, "README.md", "7", "7-7", "value", "another command"),
        ("acme/chat", moved, "README.md", "2", "2-3", "continuation", "only moved"),
    )
    assert status == 0
    assert [line.split()[0] for line in lines[:3]] == ["error", "missed", "missed"]
    assert lines[3:] == [
        "tuning continuation found 1 of 2 (50%), 1 as errors, 0 not run",
        "tuning value found 0 of 1 (0%), 0 as errors, 0 not run",
        "tuning all found 1 of 3 (33%), 1 as errors, 0 not run",
    ]
    assert git(clone, "rev-parse", "HEAD") == mended


def test_the_part_set_aside_shows_only_counts_and_an_absent_clone_is_not_run(clone):
    mended = commit(clone, BROKEN.replace("chat\n", "chat \\\n"))
    blob = git(clone, "rev-parse", "HEAD:large.bin")
    (clone / ".git/objects" / blob[:2] / blob[2:]).unlink()  # as a clone without large files has it
    fault = (mended, "README.md", "2", "2-3", "continuation", "lost backslash")
    assert run_benchmark(clone, "set-aside", ("acme/chat", *fault), ("acme/absent", *fault)) == (
        1,
        [
            "set-aside continuation found 1 of 1 (100%), 1 as errors, 1 not run",
            "set-aside all found 1 of 1 (100%), 1 as errors, 1 not run",
        ],
    )


def write_table(path, *lines):
    path.write_text("".join(line.replace(" ", "\t") + "\n" for line in lines))
    return path


def check_current(folder, *arguments):
    command = [sys.executable, BENCHMARKS / "check_current.py", "--manifests", folder, *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def printed(result):
    return [" ".join(line.split()) for line in result.stdout.splitlines()]


@pytest.fixture
def record(tmp_path):
    write_table(
        tmp_path / "labels.tsv",
        "repository path line rule label",
        "acme/large a.md 1 wrong-port true",
        "acme/large a.md 2 wrong-port false",
        "acme/large a.md 9 wrong-port true",
    )
    return write_table(
        tmp_path / "record.tsv",
        RECORD_HEADER,
        *(f"acme/large a.md {line} wrong-port error message" for line in range(1, 9)),
        "acme/small a.md 1 wrong-port warning message",
    )


def test_a_record_holds_the_findings_of_one_part(clone):
    head = git(clone, "rev-parse", "HEAD")
    rows = f"acme/chat tuning {head}", f"acme/absent set-aside {head}"
    write_table(clone.parent / "repositories.tsv", "repository part current", *rows)
    result = check_current(clone.parent, "record", clone.parent)
    header, finding = printed(result)
    assert (result.returncode, header) == (0, RECORD_HEADER)
    assert finding.startswith("acme/chat README.md 2 missing-continuation error ")


def test_a_clone_that_is_absent_or_at_another_commit_is_not_run(clone):
    earlier = git(clone, "rev-parse", "HEAD")
    commit(clone, "# Serve\n\n" + BROKEN)
    rows = f"acme/chat tuning {earlier}", f"acme/absent tuning {earlier}"
    write_table(clone.parent / "repositories.tsv", "repository part current", *rows)
    result = check_current(clone.parent, "record", clone.parent)
    assert (result.returncode, printed(result)) == (1, [RECORD_HEADER])
    assert f"acme/chat was not run: check out {earlier}" in result.stderr
    assert "acme/absent was not run" in result.stderr


def test_the_difference_shows_labels_and_passes_over_a_new_wording(tmp_path, record):
    later = write_table(
        tmp_path / "later.tsv",
        RECORD_HEADER,
        *(f"acme/large a.md {line} wrong-port error reworded" for line in range(2, 9)),
        "acme/small a.md 1 wrong-port error message",
        "acme/large b.md 1 wrong-port error new",
    )
    assert printed(check_current(tmp_path, "diff", record, later)) == [
        "went true acme/large a.md 1 wrong-port error message",
        "came unlabelled acme/large b.md 1 wrong-port error new",
    ]


def test_a_sample_takes_the_repositories_in_turn(tmp_path, record):
    write_table(tmp_path / "labels.tsv", "repository path line rule label")
    sample = printed(check_current(tmp_path, "sample", record, "--per-rule", "2"))
    assert sorted(line.split()[0] for line in sample) == ["acme/large", "acme/small"]


def test_a_sample_leaves_out_what_is_labelled(tmp_path, record):
    sample = printed(check_current(tmp_path, "sample", record))
    assert sorted(int(line.split()[2]) for line in sample if "large" in line) == [3, 4, 5, 6, 7, 8]


def test_precision_counts_only_the_labels_of_the_findings_in_the_record(tmp_path, record):
    assert printed(check_current(tmp_path, "precision", record)) == [
        "wrong-port 9 found, 1 of 2 true (50%)",
        "all errors 8 found, 1 of 2 true (50%)",
        "all warnings 1 found, 0 of 0 true (-)",
    ]


@pytest.mark.parametrize("part", ["tuning", "set-aside"])
def test_each_fault_is_in_the_part_of_its_repository(part):
    def rows(name):
        text = (BENCHMARKS / f"history/{name}.tsv").read_text(encoding="utf-8")
        return list(csv.DictReader(text.splitlines(), delimiter="\t"))

    parts = {row["repository"]: row["part"] for row in rows("repositories")}
    assert {parts[row["repository"]] for row in rows(part)} == {part}
