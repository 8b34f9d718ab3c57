import pytest

from runthrough.pages import parse_page
from runthrough.plan.routes import Walkthrough


def exchanges(text):
    (step,) = Walkthrough(parse_page(f"```console\n{text}\n```\n")).systems[0].steps
    return step.exchanges


def joined(lines):
    return "\n".join(line.text for line in lines)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("$ a\n1\n$ b\n$ c\n2", [("a", "1"), ("b", ""), ("c", "2")]),
        ("# one\n$ a\n1\n\n# two\n$ b\n2", [("# one\na", "1"), ("# two\nb", "2")]),
        ("$ cat a\n# title", [("cat a", "# title")]),
        ("$ a\n1\n\n# That is all.", [("a", "1")]),
        ("  $ a\n  1\n    2", [("a", "1\n  2")]),
        ("$ for n in 1\n> do a\n> done\n> 1", [("for n in 1\ndo a\ndone", "> 1")]),
        ("$ for n in 1; do\n    a\n  done\n1", [("for n in 1; do\n    a\n  done", "1")]),
        ("$ a |\n  b &&\n  c\n1", [("a |\n  b &&\n  c", "1")]),
        ("$ a \\\n$ --b\n1", [("a \\\n--b", "1")]),
        ("$ a \\ \n  --b\n1", [("a \\ \n  --b", "1")]),
        ("$ a '{\n$ }'\n1", [("a '{\n}'", "1")]),
        ("$\xa0a\n1\n$\tb", [("a", "1"), ("b", "")]),
        ("$ cat <<E\n$ a\nE\n1\n$ b", [("cat <<E\n$ a\nE", "1"), ("b", "")]),
        ("$ a\nit's done\n$ b", [("a", "it's done"), ("b", "")]),
        ("$ a\n1\n$", [("a", "1")]),
        ("// one\n$ a\n1\n\n// two\n$ b\n---> 100%\n2", [("a", "1"), ("b", "...\n2")]),
        ("$ a\nQuit with ^C", [("a", "Quit with ^C")]),
        ("box:/app# a\n1", [("a", "1")]),
        ("PS> a `\n>> -b\n1", [("a `\n-b", "1")]),
        ("C:\\app> a ^\n  b\n1", [("a ^\n  b", "1")]),
        ("echo a\nAll well.\necho b\nDone.", [("echo a", "All well."), ("echo b", "Done.")]),
    ],
)
def test_each_command_has_its_own_output(text, expected):
    assert [(joined(each.command), joined(each.output)) for each in exchanges(text)] == expected


@pytest.mark.parametrize("end", ["\n^CTraceback\nbye", "^C", "\n  ^C", "\n<Ctrl-C>"])
def test_ctrl_c_interrupts_only_its_own_command(end):
    first, second = exchanges(f"$ serve\nready{end}\n$ ls")
    assert (joined(first.output), first.is_interrupted) == ("ready", True)
    assert not second.is_interrupted
