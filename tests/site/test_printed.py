"""What a block printed, from a real run to a real browser."""

import shutil
from textwrap import indent

from playwright.sync_api import expect

from tests.runthrough.run.support import bash
from tests.site.building import ROOT, build_site
from tests.site.test_verification import run_pages

AWKWARD = """\
</pre></details><script>document.title = "ran"</script><img src=x>

*not*  `Markdown` &amp; [link](../x.md)\tcafé
--8<-- "performance.md"
///
```"""


def test_the_reader_opens_each_blocks_output_as_text(tmp_path, site, window):
    docs = tmp_path / "docs"
    shutil.copytree(ROOT / "docs/assets", docs / "assets")
    (tmp_path / "awkward.txt").write_text(AWKWARD)
    printing = bash(f"cat {tmp_path}/awkward.txt")
    (docs / "index.md").write_text(
        f"# Page\n\n{printing}/// tab | Linux\n{printing.rstrip()}\n///\n\n"
        f"1. In a list:\n\n{indent(printing, '    ')}2. Next\n\n{bash('true')}"
    )
    run_pages(tmp_path)
    built = build_site(tmp_path, tmp_path, nav=["index.md"], strict=False)
    shutil.copytree(built, site / "printed")
    window.goto("printed/")

    outputs = window.locator(".highlight + details.printed, .highlight + p + details.printed")
    expect(outputs).to_have_count(4)
    for details in outputs.all()[:3]:
        expect(details.locator("pre")).to_be_hidden()
        details.locator("summary").click()
        assert details.locator("pre").inner_text() == AWKWARD
    assert "printed nothing" in outputs.last.text_content()
    assert window.title() != "ran" and window.locator("article img").count() == 0
    assert window.locator(".tabbed-block details.printed, li details.printed").count() == 2
