import os
import shutil
import subprocess
from pathlib import Path
from unittest.mock import Mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runthrough.pages import parse_page
from runthrough.pages.files import PageError, decode, read_text, write_text
from runthrough.pages.search import search

ODD = "ab \n`\xe9\xc3\xf1\u2013\u2588\u251c\u4e2d\U0001f680\x1b\x08"


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.text(ODD, max_size=60))
def test_text_is_read_as_written_and_encodes_back(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.md"
    for encoding in ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"):
        unmarked = [] if encoding != "utf-8" else [f"# {text}", f"\u5b89\u88c5 {text}\n"]
        for written in (f"\ufeff# {text}", *unmarked):
            path.write_bytes(written.encode(encoding))
            read, found = read_text(path)
            assert (read, read.encode(found)) == (written, path.read_bytes())


@pytest.mark.parametrize("text", ["", "\xe9", "a" * 300_000 + "\u2013 caf\xe9"], ids=len)
def test_windows_1252(tmp_path, text):
    (tmp_path / "a.md").write_bytes(text.encode("cp1252"))
    assert read_text(tmp_path / "a.md")[0] == text


@pytest.mark.parametrize("data", [b"", b"\xef\xbb\xbf"])
def test_an_empty_file_is_read_without_a_warning(data, caplog):
    assert decode(data) == (data.decode(), "utf-8") and not caplog.records


def test_text_that_the_encoding_lacks_is_refused_and_the_file_stays(tmp_path):
    (tmp_path / "a.md").write_text("old")
    with pytest.raises(PageError, match="does not exist in windows-1252"):
        write_text(tmp_path / "a.md", "\u4e2d", "windows-1252")
    assert (tmp_path / "a.md").read_text() == "old"


@pytest.mark.parametrize("data", [b"# A page\n\nText.\n\0", b"\x89PNG\r\n\0\1", bytes(range(256))])
def test_a_binary_file_is_not_taken_for_utf_16(tmp_path, data):
    (tmp_path / "a.md").write_bytes(data)
    with pytest.raises(PageError, match="a binary file"):
        read_text(tmp_path / "a.md")


@pytest.mark.skipif(not shutil.which("git"), reason="git is the oracle")
def test_searching_ignores_what_git_does(tmp_path):
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    files = {
        ".gitignore": "\ufeffbuild/\r\n/docs/top.md\n*.gen.md\n!\nold/*\n!old/kept.md\n",
        ".git/info/exclude": "mine.md\n",
        "docs/sub/.gitignore": "!b.gen.md\nlocal.md\n",
    }
    pages = "a top mine a.gen local build/a sub/top sub/b.gen sub/local"
    files |= {f"docs/{name}.md": "" for name in pages.split()} | {"old/a.md": "", "old/kept.md": ""}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
    for folder in (tmp_path, tmp_path / "docs"):
        command = ["git", "ls-files", "--others", "--exclude-standard", "*.md"]
        listed = subprocess.check_output(command, cwd=folder, text=True).split()
        assert search([folder]).pages == sorted(folder / name for name in listed)
    assert search([tmp_path / "docs/build"]).pages == [tmp_path / "docs/build/a.md"]
    assert search([tmp_path / "docs/top.md"]).pages == [tmp_path / "docs/top.md"]


@pytest.mark.parametrize(
    "extensions",
    [
        "  - pymdownx.snippets:\n      base_path: [none, parts]",
        "  - toc\n  - pymdownx.snippets: {base_path: !relative $config_dir/parts}",
        "  pymdownx.snippets:\n    base_path: ../site/parts",
    ],
)
def test_snippets_are_sought_under_base_path_first(tmp_path, extensions):
    for folder in (".git", "site/parts", "site/docs"):
        (tmp_path / folder).mkdir(parents=True)
    settings = f"x: !!python/name:a.b\nmarkdown_extensions:\n{extensions}\n"
    (tmp_path / "site/mkdocs.yml").write_text(settings)
    (tmp_path / "site/parts/run.sh").write_text("right")
    (tmp_path / "site/docs/run.sh").write_text("wrong")
    page = parse_page('```sh\n--8<-- "run.sh"\n```\n', tmp_path / "site/docs/page.md")
    assert page.blocks[0].text == "right\n"


@pytest.mark.skipif(os.name == "nt", reason="Windows has no modes")
@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_writing_keeps_links_and_mode(tmp_path, link):
    original, other = tmp_path / "original.md", tmp_path / "other.md"
    original.write_text("a longer, older text")
    original.chmod(0o640)
    link(other, original)
    write_text(other, "new", "utf-8")
    assert original.read_text() == "new" and other.samefile(original)
    assert original.stat().st_mode & 0o777 == 0o640
    assert sorted(tmp_path.iterdir()) == [original, other]


def test_an_interrupted_write_leaves_the_old_file_and_no_other(tmp_path, monkeypatch):
    page = tmp_path / "page.md"
    page.write_text("old")
    monkeypatch.setattr(os, "fsync", Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        write_text(page, "new", "utf-8")
    assert list(tmp_path.iterdir()) == [page] and page.read_text() == "old"
