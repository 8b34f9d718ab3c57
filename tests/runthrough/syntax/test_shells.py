import json
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runthrough.pages.model import Line, Shell
from runthrough.syntax import parse_script
from runthrough.syntax.syntax import Substitution, Variable

BASH, CMD, POWERSHELL = Shell


def parse(text, shell):
    return parse_script([Line(*pair) for pair in enumerate(text.split("\n"), start=1)], shell)


def show(part):
    if isinstance(part, Variable):
        return f"<{part.name}>"
    return f"<({part.text})>" if isinstance(part, Substitution) else str(part)


def argv(text, shell):
    commands = parse(text, shell).commands
    return [["".join(map(show, word.parts)) for word in command.words] for command in commands]


@pytest.mark.parametrize(
    ("shell", "text", "expected"),
    [
        (BASH, "a \\\n  b\\\nc", [["a", "bc"]]),
        (BASH, 'a "$B/${C}" $(d "e)" | f) # g', [["a", "<B>/<C>", '<(d "e)" | f)>']]),
        (BASH, "A=1 b x#y > c 2>&1 && d | e &", [["b", "x#y"], ["d"], ["e"]]),
        (BASH, "until a; do b; done", [["a"], ["b"]]),
        (BASH, "cat <<'END' > f\nit's\nEND\nb", [["cat"], ["b"]]),
        (CMD, "a ^\n  b ^& 'c d'", [["a", "b", "&", "'c", "d'"]]),
        (CMD, r'a "{\"b\": \"c d\"}" "e""f"', [["a", '{"b": "c d"}', 'e"f']]),
        (CMD, r"a %B%\c c:\d\ & e", [["a", "<B>\\c", "c:\\d\\"], ["e"]]),
        (CMD, "rem it's\nif not exist a mkdir a", [["mkdir", "a"]]),
        (POWERSHELL, "a `\n 'it''s' \"`\"$env:B\" c:\\d", [["a", "it's", '"<B>', "c:\\d"]]),
        (POWERSHELL, "a -H @{ b = ')' } ; c", [["a", "-H", "<( b = ')' )>"], ["c"]]),
        (POWERSHELL, "a @'\n\"b\n'@", [["a", '"b']]),
    ],
)
def test_words(shell, text, expected):
    assert argv(text, shell) == expected
    assert parse(text, shell).problems == []


@pytest.mark.parametrize(
    ("shell", "text"),
    [(BASH, 'A="b c"'), (CMD, "set A=b c"), (CMD, 'set "A=b c"'), (POWERSHELL, "$env:A = 'b c'")],
)
def test_assignments(shell, text):
    ((name, value),) = parse(text, shell).commands[0].assignments
    assert (name, "".join(value.parts)) == ("A", "b c")


def test_a_hashtable_converts_to_json():
    text = '$body = @{\n model = "a"\n n = 2\n more = @(@{ model = "b" })\n} | ConvertTo-Json'
    ((_, value),) = parse(text, POWERSHELL).commands[0].assignments
    text = "".join(part if isinstance(part, str) else "null" for part in value.parts)
    assert json.loads(text) == {"model": "a", "n": 2, "more": None}


@pytest.mark.parametrize(
    "output",
    [
        "Starting the run, which isn't long\n--- it's done ---",
        '{\n  "a": "it\'s"\n}',
        "usage: a [-h]\n  --port PORT   where it's served",
        "-rw-r--r-- 1 me me 12 a",
    ],
)
def test_pasted_output_is_not_read_as_commands(output):
    text = f"python a.py\n{output}\npython b.py"
    assert argv(text, BASH) == [["python", "a.py"], ["python", "b.py"]]
    assert parse(text, BASH).problems == []


def test_a_missing_quote_is_blamed_on_its_own_line():
    (slip,) = parse('mkdir a\nexport A="b\ncd "$A"\nls "c"', BASH).problems
    assert (slip.line, slip.other.line) == (2, 4)


PIECES = ["a", "-b", " ", "\\ ", "\\\\", "\\'", "'c \"d'", '"e \\" \\f"', "''", "x#", "\\\n", "^"]


@pytest.mark.skipif(shutil.which("bash") is None, reason="needs bash")
@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_bash_words_are_those_of_a_real_bash(text):
    script = f"printf '%s\\0' first {text} last"
    printed = subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=True)
    if "^\\\n" not in text:
        assert argv(script, BASH)[0][2:] == printed.stdout.split("\0")[:-1]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.text(alphabet='ab \\"{:', min_size=1, max_size=8), min_size=1, max_size=4))
def test_cmd_words_undo_the_quoting_that_python_gives_windows_programs(arguments):
    words = ["run", *arguments, "last"]
    assert argv(subprocess.list2cmdline(words), CMD) == [words]


@pytest.mark.parametrize(("marker", "lines"), [("END", ["a b"]), ("'END'", ["a \\", "b"])])
def test_only_an_unquoted_here_document_joins_continued_lines(marker, lines):
    (command,) = parse(f"cat <<{marker}\na \\\nb\nEND", BASH).commands
    assert [line.text for line in command.here_text] == lines
