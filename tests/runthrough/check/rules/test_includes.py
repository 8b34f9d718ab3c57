"""A missing include is reported, unless the site's build may write it."""

import pytest

from runthrough.check.checking import check_page
from runthrough.pages import read_page


@pytest.mark.parametrize(("ignored", "rules"), [("table.md", []), ("site", ["unknown-path"])])
def test_an_include_that_git_ignores_may_be_generated(ignored, rules, tmp_path):
    (tmp_path / "LICENSE").touch()
    (tmp_path / ".gitignore").write_text(ignored)
    (tmp_path / "page.md").write_text("```{include} parts/table.md\n```\n")
    assert [each.rule for each in check_page(read_page(tmp_path / "page.md")).findings] == rules
