import pytest

from runthrough.pages import parse_page, read_page
from runthrough.plan.routes import Walkthrough

A, B = "```bash\na\n```", "```bat\nb\n```"
TABS = {
    "docusaurus": "import Tabs from '@theme/Tabs';\n\n"
    f'<Tabs groupId="os">\n<TabItem value="l" label="Linux" default>\n\n{A}\n\n</TabItem>\n'
    f'<TabItem\n  value="w"\n  label="Windows"\n>\n{B}\n</TabItem></Tabs>\n',
    "docusaurus with values": "<Tabs\n values={[\n {label: 'Linux', value: 'x'},\n"
    " {value: 'y', label: 'Windows'}]} onChange={() => 1}>\n"
    f'<TabItem value="x">\n{A}\n</TabItem><TabItem value="y">\n{B}\n</TabItem>\n</Tabs>\n',
    "in a code fence": '```mdx-code-block\n<Tabs><TabItem value="Linux">\n```\n'
    f'{A}\n```mdx-code-block\n</TabItem>\n<TabItem value="Windows">\n```\n{B}\n'
    "```mdx-code-block\n</TabItem></Tabs>\n```\n",
    "mintlify": '<Tabs>\n  <Tab title="Linux">\n    ```bash\n    a\n        ```\n  Done.</Tab>\n'
    f"  <Tab title='Windows'>\n<Note>\n{B}\n</Note>\n  </Tab>\n</Tabs>\n",
    "mintlify's group": '<CodeGroup>\n```bash Linux icon="x"\na\n```\n\n'
    "```bat {1-2} Windows lines\nb\n```\n</CodeGroup>\n",
    "fern's group": '<CodeBlocks>\n```bash title="Linux"\na\n```\n'
    f'<CodeBlock title="Windows">\n{B}\n</CodeBlock>\n</CodeBlocks>\n',
    "nextra": f"<Tabs items={{['Linux', 'Windows']}}>\n<Tabs.Tab>\n{A}\n</Tabs.Tab>\n"
    f"<Tabs.Tab>\n{B}\n</Tabs.Tab>\n</Tabs>\n",
}


@pytest.mark.parametrize("form", TABS)
def test_every_form_of_tab_gives_the_same_routes(form):
    page = parse_page(TABS[form] + "\n```console\nc\n```\n", "page.mdx")
    first, second, last = page.blocks
    assert [tab.label for tab in first.tabs + second.tabs + last.tabs] == ["Linux", "Windows"]
    assert first.tabs[0].group == second.tabs[0].group
    scripts = {
        route.name: [step.script for step in route.steps] for route in Walkthrough(page).systems
    }
    assert scripts == {"linux": ["a\n", "c\n"], "windows": ["b\n", "c\n"]}
    assert all(prose.text == "Done." for prose in page.prose)


def test_neighbouring_groups_stay_apart_and_docusaurus_has_tabs_in_markdown_too():
    page = parse_page(TABS["docusaurus with values"] * 2, "page.md")
    assert [tab.group for tab in page.tabs] == [0, 0, 2, 2]


def test_steps_are_sections_and_not_alternatives():
    steps = "".join(f'<Step title="{name}">\n{A}\n</Step>\n' for name in ("Get", "Ask"))
    page = parse_page(f"## Start\n<Steps>\n{steps}</Steps>\n{A}\n", "page.mdx")
    assert [block.section.title for block in page.blocks] == ["Get", "Ask", "Start"]
    assert page.tabs == []


def test_a_comment_holds_a_directive_or_hides_a_block():
    page = parse_page(f"{{/*\n{B}\n*/}}\n{{/* runthrough: skip no GPU */}}\n{A}\n", "page.mdx")
    assert [block.directive("skip").argument for block in page.blocks] == ["no GPU"]


def test_a_partial_is_read_where_it_is_used_and_not_where_it_is_shown(tmp_path):
    (tmp_path / "_serve.mdx").write_text(f"---\ntitle: x\n---\n{A}\n")
    (tmp_path / "page.mdx").write_text(
        "import Serve from './_serve.mdx';\n\n```jsx\n<Serve />\n```\n\n  <Serve />\n"
    )
    shown, used = read_page(tmp_path / "page.mdx").blocks
    assert (shown.text, used.text, used.line, used.lines[0].span[:2]) == (
        "<Serve />\n",
        "a\n",
        7,
        (5, 1),
    )


def test_a_comment_may_have_spaces_inside_its_braces():
    page = parse_page(f"{{ /* runthrough: skip why */ }}\n{A}\n", "a.mdx")
    assert page.blocks[0].directive("skip")


@pytest.mark.parametrize(
    "script",
    [
        "a \\\n  # highlight-next-line\n  --b",
        "// highlight-start\na \\\n// highlight-end\n  --b",
        "a \\ # [!code highlight]\n  # [!code focus:1]\n  --b # [!code ++]",
    ],
)
def test_comments_that_only_highlight_are_not_in_the_block(script):
    assert parse_page(f"```bash\n{script}\n```\n", "a.mdx").blocks[0].text == "a \\\n  --b\n"


def test_each_block_of_a_request_example_is_a_tab():
    page = parse_page(f"<RequestExample>\n{A}\n{B}\n</RequestExample>\n", "a.mdx")
    assert len({block.tabs for block in page.blocks}) == 2


def test_a_comment_may_open_after_text():
    text = (
        "Run `{/*` it. {/* old:\n```sh\nhidden\n```\n*/}\n\nNow: {/* runthrough: skip no GPU */}\n"
    )
    page = parse_page(text + "```sh\na\n```\n", "a.mdx")
    assert [prose.text for prose in page.prose] == ["Run `{/*` it.", "Now:"]
    assert [(b.text, b.directive("skip").argument) for b in page.blocks] == [("a\n", "no GPU")]


@pytest.mark.parametrize(
    ("content", "language", "text"),
    [
        ("{`ls $A`}", "bash", "ls $A\n"),
        ("\n{`cd a\nls`}\n", "bash", "cd a\nls\n"),
        ("\n  ls\n", "bash", "ls\n"),
        ("{`ls ${folder}`}", "jsx", "{`ls ${folder}`}\n"),
    ],
)
def test_a_code_component_is_a_block(content, language, text):
    page = parse_page(f'<CodeBlock language="bash">{content}</CodeBlock>\n', "a.mdx")
    assert [(block.language, block.text) for block in page.blocks] == [(language, text)]
