import pytest

from runthrough.cli import main
from tests.runthrough.run.support import LANGUAGES, bash, block, needs, on, shown

DRIFTED = """\
# Café\t

=== "Linux"

    ```bash
    printf 'id 77\\nversion 2\\nnoise\\nmore noise\\ndone\\n'
    ```

    ```text
    id ...
    version 1
    ...
    done
    ```

```bash
echo '{"id": 9, "at": 5, "name": "new", "unshown": 1}'
```

<!-- runthrough: varies at -->
```json
{
    "id": "...",
    "at": 1,
    "name": "old"
}
```

```bash
mkdir -p out/sub && touch out/b out/sub/hidden-by-depth
```

```text
out
├── a
└── sub
```
No final newline"""
UPDATED = (
    DRIFTED.replace("version 1", "version 2")
    .replace('"old"', '"new"')
    .replace("├── a\n└── sub", "├── sub\n└── b")
)


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_only_what_drifted_is_rewritten(tmp_path, encoding, newline):
    page = tmp_path / "page.md"
    page.write_text(DRIFTED, encoding, newline=newline)
    page.chmod(0o640)
    assert main(["run", str(page), "--update", "--keep-varying"]) == 0
    assert page.read_bytes() == UPDATED.replace("\n", newline).encode(encoding)
    assert page.stat().st_mode & 0o777 == 0o640
    assert list(tmp_path.iterdir()) == [page]
    assert main(["run", str(page)]) == 0


@pytest.mark.parametrize(
    "text",
    [
        bash("echo new") + shown("old") + bash("false"),
        bash(r"printf '\140\140\140\n'") + shown("old"),
    ],
    ids=["the route fails later", "the output would end the fence"],
)
def test_the_page_is_left_alone_when(write, text):
    page = write(text)
    assert main(["run", str(page), "--update"]) == 1
    assert page.read_text() == text


@pytest.mark.parametrize(
    ("varies", "printed", "before", "after"),
    [
        ("numbers", "took 2.5 s", "took 1 s", "took 2.5 s"),
        ("numbers", "a 7 x\\nnoise\\nb 8", "a 1 ...\n...\nb 2", "a 7 ...\n...\nb 8"),
        ("numbers", "new 2", "old 1", "new 2"),
        ("numbers", "a\\nb\\nc 2", "a ... c 1", "a ... c 1"),
        ("numbered-rows", "N  W\\n1  x\\n2  y", "N  W\n1  z", "N  W\n1  x\n2  y"),
        ("numbered-rows", "log\\n1  x\\n2  y", "...\n1  z", "...\n1  x\n2  y"),
        (
            "id n",
            '{"id": "b", "u": {"n": 2, "m": 1.0}, "more": 0}',
            '{\n  "id": "a",\n  "u": {"n": 1, "m": 1.00}, ...\n}',
            '{\n  "id": "b",\n  "u": {"n": 2, "m": 1.00}, ...\n}',
        ),
        ("ids", '{"ids": [3, 4]}', '{"ids": [1]}', '{"ids": [3, 4]}'),
    ],
)
def test_values_marked_as_varying_are_refreshed(write, varies, printed, before, after):
    page = write(bash(f"printf '{printed}\\n'"), shown(before, f"varies {varies}"))
    assert main(["run", str(page), "--update"]) == 0
    assert page.read_text().endswith(shown(after, f"varies {varies}"))


@pytest.mark.parametrize("printed", ["N  W\\n\\n2 rows", "N  W\\n1  x\\n\\n2 lines"])
def test_varying_rows_excuse_neither_an_empty_table_nor_other_lines(write, printed):
    page = write(bash(f"printf '{printed}'"), shown("N  W\n1  z\n\n2 rows", "varies numbered-rows"))
    assert main(["run", str(page)]) == 1


def test_an_edit_during_the_run_is_not_lost(write, tmp_path):
    page = write(bash(f"echo edited >>{tmp_path}/page.md; echo new"), shown("old"))
    assert main(["run", str(page), "--update", "--on-host"]) == 2
    assert page.read_text().endswith("old\n```\n\nedited\n")


def test_a_secret_is_not_written_into_the_page(write, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "abracadabra")
    page = write(bash("echo using $MY_TOKEN"), shown("old"))
    assert main(["run", str(page), "--update"]) == 0
    assert page.read_text().endswith(shown("using ***"))


@needs("windows")
def test_routes_that_share_an_output_must_agree(write):
    page = write(bash("echo one"), block("bat", "echo two"), shown("old"))
    assert main(["run", str(page), "--update"]) == 1
    assert page.read_text().endswith(shown("one"))


@pytest.mark.parametrize(
    ("route", "script", "expected"),
    [
        on(
            "linux",
            "echo in $PWD/out ~/.config; echo at $(mktemp) ${PWD//\\//%2F}\n"
            "echo by $0 $BASH_SOURCE",
            "in .../out .../.config\nat ... ...\nby ... ...",
        ),
        on(
            "linux",
            "f() { nothing-here; }; f 2>&1 || true",
            "...: line 2: nothing-here: command not found",
        ),
        on("windows", "echo in %CD%\\out %USERPROFILE%", "in ...\\out ..."),
        on("powershell", 'echo "in $PWD $HOME"', "in ... ..."),
    ],
)
def test_no_temporary_path_is_written(write, route, script, expected):
    page = write(block(LANGUAGES[route], script), shown("old"))
    assert main(["run", str(page), "--update"]) == 0
    assert page.read_text().endswith(shown(expected))
    assert main(["run", str(page)]) == 0


@pytest.mark.parametrize(
    "text",
    [
        bash("true") + shown("port: 8000\nhost: example"),
        bash("true") + "You should see this on the welcome page:\n\n" + shown("Welcome\n...\nBye"),
        block("console", "$ echo v2\nv1  # the version that you installed"),
        bash("echo ok") + shown("Back up your data before you go on."),
        bash("seq 9") + block("json", '{"port": 8000, "host": "a", "debug": true}'),
        bash("mkdir app; touch app/a") + shown("app\n├── main.py  # starts it\n└── tests"),
    ],
)
def test_what_a_person_wrote_is_not_lost(write, capsys, text):
    page = write(text)
    assert main(["run", str(page), "--update"]) == 1
    assert page.read_text() == text
    assert "--update left the block alone, because it would lose" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("before", "old", "new"),
    [
        (bash("echo ok") + "Output:\n\n", "one long\nand old text", "ok"),
        (bash("true") + "<!-- runthrough: output -->\n", "gone", ""),
        (bash("echo one; echo two"), "one\ntwo\nthree", "one\ntwo"),
        (bash("echo size 2; echo careful >&2"), "size 1\ncareful", "size 2\ncareful"),
        (bash("mkdir -p a/b a/c"), "a/\n└── b/  # data", "a/\n├── b/  # data\n└── c"),
    ],
)
def test_what_is_plainly_output_is_rewritten(write, before, old, new):
    page = write(before, shown(old))
    assert main(["run", str(page), "--update"]) == 0
    assert page.read_text() == before + shown(new).replace("text\n\n", "text\n")


@pytest.mark.parametrize(
    ("language", "before", "after"),
    [
        (
            "console",
            "$ echo a\nold\n\n# Next:\n$ seq 2\n1\n$ echo c\nc",
            "$ echo a\na\n\n# Next:\n$ seq 2\n1\n2\n$ echo c\nc",
        ),
        ("pycon", ">>> 2 + 2\n5\n>>> 'a'\n'b'", ">>> 2 + 2\n4\n>>> 'a'\n'a'"),
    ],
)
def test_a_transcript_is_rewritten_command_by_command(write, language, before, after):
    page = write(block(language, before))
    assert main(["run", str(page), "--update"]) == 0
    assert page.read_text() == block(language, after)


def test_output_that_would_become_a_transcripts_command_is_not_written(write):
    page = write(text := block("console", "$ echo '$ rm -r made'\nold"))
    assert main(["run", str(page), "--update"]) == 1
    assert page.read_text() == text


FIVE_MB = "echo first; printf '%05000000d\\n' 0; echo last"


@pytest.mark.parametrize(
    ("text", "status"), [("first\n...\nlast", 0), ("first\n...\nwrong", 1), ("last", 1)]
)
def test_long_output_is_compared_whole_and_never_rewritten(write, text, status):
    page = write(bash(FIVE_MB), shown(text))
    assert main(["run", str(page), "--update"]) == status
    assert page.read_text().endswith(shown(text))


def test_output_past_the_limit_gets_no_verdict(run, monkeypatch):
    monkeypatch.setattr("runthrough.run.steps.MAX_COMPARED_BYTES", 100)
    result = run(bash("seq 1000"), shown("1\n...\n1000"), bash("seq 1000"), shown("...\n1000"))
    assert [each.status for each in result.blocks] == ["passed", "skipped", "passed", "passed"]
    assert "too long to compare" in result.warnings[0].message
