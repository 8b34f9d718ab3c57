"""What each command writes to a pipe, where that is as on Windows: code page 1252, and CRLF."""

import io
import json
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from runthrough.cli import main

NAME = "é 猫.md"
PAGE = "# Café\n\n```bash\nvllm serve a/b --prot 1\necho {}\n```\n"


@pytest.fixture
def piped(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(NAME).write_text(PAGE.format("é猫😀"), "utf-8")

    def run(*arguments):
        pipe = io.BytesIO()
        with monkeypatch.context() as patch:
            stream = io.TextIOWrapper(pipe, "cp1252", newline="\r\n")
            patch.setattr(sys, "stdout", stream)
            patch.setattr(sys, "stderr", stream if "absent" in arguments[-1] else sys.stderr)
            main(arguments)
        stream.detach()
        return pipe.getvalue()

    return run


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["check", NAME], f"{NAME}:4: error"),
        (["check", NAME, "--format=github"], f"::error file={NAME},"),
        (["check", "absent 猫.md"], "absent 猫.md: no such file"),
        (["run", NAME, "--dry-run"], "echo é猫😀"),
    ],
)
def test_reports_are_in_utf8(piped, arguments, expected):
    assert expected in piped(*arguments).decode()


def test_json_names_the_page(piped):
    assert json.loads(piped("check", NAME, "--format=json"))["findings"][0]["path"] == NAME


def test_a_description_can_be_read_back(piped):
    Path("é.txt").write_text("options:\n  --mode {é,猫}  how to run\n", "utf-8")
    (program,) = tomllib.loads(piped("describe", "acme", "é.txt").decode())["program"]
    assert program["choices"] == {"--mode": "é 猫"}


@pytest.mark.parametrize("tool", [("git", "apply"), ("patch", "--binary")], ids=["git", "patch"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(("encoding", "word"), [("utf-8-sig", "猫"), ("cp1252", "é")])
def test_a_patch_applies(piped, tool, ending, encoding, word):
    if not shutil.which(tool[0]):
        pytest.skip(f"{tool[0]} applies the patch")
    text = PAGE.format(word).replace(" --prot", " \\ \n  --port")  # a space after the backslash
    page = text.replace("\n", ending).encode(encoding)
    Path(NAME).write_bytes(page)
    subprocess.run([*tool, "-p0"], input=piped("check", "--diff", NAME), check=True)
    assert Path(NAME).read_bytes() == page.replace(b"\\ ", b"\\")
