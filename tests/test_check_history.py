"""The benchmark on other projects' history, on a repository made here."""

import csv
import subprocess
import sys
from pathlib import Path

import pytest

BENCHMARKS = Path(__file__).parent.parent / "benchmarks"
HEADER = "repository\tcommit\tpath\tline\tcommand_lines\tkind\tlabel\n"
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


@pytest.mark.parametrize("part", ["tuning", "set-aside"])
def test_each_fault_is_in_the_part_of_its_repository(part):
    def rows(name):
        text = (BENCHMARKS / f"history/{name}.tsv").read_text(encoding="utf-8")
        return list(csv.DictReader(text.splitlines(), delimiter="\t"))

    parts = {row["repository"]: row["part"] for row in rows("repositories")}
    assert {parts[row["repository"]] for row in rows(part)} == {part}
