"""Linting a Python block with the tools of pytest-examples: ruff for mistakes, black for layout."""

import subprocess
from pathlib import Path
from typing import NamedTuple

from runthrough.pages import Block


class Lint(NamedTuple):
    mistakes: str = ""
    layout: str = ""


def lint_python(block: Block, page: Path, is_last: bool) -> Lint:
    # These take a second to import, and many pages have no Python.
    from black.parsing import InvalidInput
    from pytest_examples import CodeExample
    from pytest_examples.config import ExamplesConfig
    from pytest_examples.lint import FormatError, black_check
    from ruff.__main__ import find_ruff_bin  # type: ignore[import-untyped]

    example = CodeExample.create(block.text, path=page, start_line=block.line)
    # A page's blocks share their names: an earlier one may define what this one uses (F821),
    # and a later one use what it imports (F401).
    ignored = "F821" if is_last else "F821,F401"
    options = ("--isolated", "--no-cache", "--select=E9,F", "--output-format=concise", "--quiet")
    # Not through pytest-examples, whose pipe to ruff has the system's code page on Windows.
    done = subprocess.run(
        [find_ruff_bin(), "check", "-", *options, "--target-version=py311", f"--ignore={ignored}"],
        input="\n" * block.line + block.text,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode:
        found = [line.removeprefix("-:") for line in done.stdout.splitlines()]
        return Lint(mistakes="; ".join(found) or done.stderr.strip())
    config = ExamplesConfig(target_version="py311")
    try:
        black_check(example, config)
    except (FormatError, InvalidInput) as error:
        return Lint(layout=str(error))
    return Lint()
