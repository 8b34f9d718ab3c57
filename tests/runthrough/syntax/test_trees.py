"""The exact parsers agree with the shells on structure, and say where they cannot read on."""

import shutil
import subprocess
from random import Random

import pytest

from runthrough.pages.model import Line, Shell
from runthrough.syntax import parse_exactly, parse_script, split_commands, statement_length
from runthrough.syntax.syntax import Command

BASH, CMD, POWERSHELL = Shell


def lines_of(text):
    return [Line(*pair) for pair in enumerate(text.split("\n"), start=1)]


def outline(body):
    return "; ".join(
        " ".join(" | ".join(map(outline_node, p.nodes)) + p.operator.strip(";") for p in chain)
        for chain in body
    )


def outline_node(node):
    if isinstance(node, Command):
        return node.name + "".join(map(outline_node, node.substitutions))
    return node.keyword + "".join(f"<{outline(body)}>" for body in node.conditions + node.bodies)


@pytest.mark.parametrize(
    ("shell", "text", "expected"),
    [
        (BASH, "a 1 | b &&\n  c || d &", "a | b&& c|| d&"),
        (BASH, "if a; then b; elif c; then d; else e; fi >f", "if<a><c><b><d><e>"),
        (BASH, "for i in 1 done\ndo (a; b) | c; done", "for<(<a; b> | c>"),
        (BASH, "for ((i = 0; i < 2; i++)) { a; }", "for<a>"),
        (BASH, "case $1 in\n-h|--help) a;;\n(b) ;&\n*) c\nesac", "case<a><><c>"),
        (BASH, "f() { a; }; function g\n{ b; }", "function<{<a>>; function<{<b>>"),
        (BASH, 'a "$(b "$(c)")" `d` <(e) ${x:-$(f)}', "a$(<b$(<c>>$(<d>$(<e>$(<f>"),
        (BASH, "a $(case x in x) b;; esac) $((1 + (2)))", "a$(<case<b>>"),
        (BASH, "((a); b)", "(<(<a>; b>"),
        (BASH, "[[ a =~ ^(b|c)$ &&\n d < e ]] && f", "[[&& f"),
        (BASH, "a <<A | b <<'B'\n$(c) fi\nA\n$(d)\nB", "a$(<c> | b"),
        (BASH, "x=(\n  a # )\n  $(b)\n) c", "c$(<b>"),
        (CMD, 'a "&" ^& b | c && d & e', "a | c&& d&; e"),
        (CMD, "if exist a (b\nrem )\nc) else d & e", "if<(<b; c>><d&; e>"),
        (CMD, "for %i in (1 2) do a (b)", "for<a>"),
        (POWERSHELL, "a\n| b { c; d}", "a | b; block<c; d>"),
    ],
)
def test_the_tree(shell, text, expected):
    script = parse_exactly(lines_of(text), shell)
    (statement,) = script.statements
    assert (outline(statement.tree), script.errors) == (expected, [])


def test_each_command_knows_where_it_stands():
    text = "(cd a; b) &\n! c | d || e\nfor f in 1; do g; done >out\n{ h; }"
    commands = {c.name: c for c in parse_script(lines_of(text), BASH).commands}
    assert [name for name, c in commands.items() if c.conditional] == ["e", "for", "g"]
    assert [name for name, c in commands.items() if c.subshells] == ["cd", "b", "c"]
    assert (commands["b"].terminator, commands["d"].piped_from) == ("&", commands["c"])
    assert commands["d"].negated and commands[""].redirections[0].target.raw == "out"


@pytest.mark.parametrize(
    ("shell", "text", "length"),
    [
        (BASH, "a\n--b", 1),
        (BASH, "a \\\nb |\n# c\nd\nit's", 4),
        (BASH, "a <<END\n END\nEND\nb", 3),
        (BASH, "while a\ndo b\ndone\nc", 3),
        (BASH, "a # \\\nb", 1),
        (CMD, 'a ^\nb "c ^\nd', 2),
        (CMD, "if a==b (\nc\n)\nd", 3),
        (POWERSHELL, "if ($a) {\nb `\nc\n}\nd", 4),
        *((BASH, text, None) for text in ("a \\", "a &&", "a 'b", "if a; then", "a <<B", "a $(b")),
    ],
)
def test_how_many_lines_a_statement_takes(shell, text, length):
    assert statement_length(lines_of(text), shell) == length


def test_splitting_loses_no_command():
    groups = split_commands(lines_of("# a\nb \\\nc\n\nfi\nd 'e\nf"), BASH)
    assert [[line.number for line in group] for group in groups] == [[2, 3], [5], [6, 7]]


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("a\nfi\nb", "line 2: fi is unexpected"),
        ("a (optional)\nb", "line 1: ( is unexpected"),
        ("for i in 1; do a\nb", "line 2: done is missing"),
        ("a --c=(d)\nb", "line 1: ( is unexpected"),
        ("if a; then\nfi\nb", "line 2: a command is missing"),
        ("a > # c\nb", "line 1: > has no target"),
        ("a >\nb", "line 1: > has no target"),
    ],
)
def test_an_error_is_named_and_the_parser_reads_on(text, error):
    script = parse_script(lines_of(text), BASH)
    assert list(map(str, script.errors)) == [error]
    assert script.commands[-1].name == "b" and not script.problems


@pytest.mark.parametrize("shell", Shell)
@pytest.mark.parametrize("opening", ["( ", "{ ", "$(", '"$(', "${a:-", "if a==b ", "f() ", "a=("])
def test_deep_nesting_ends_no_parser(shell, opening):
    script = parse_script(lines_of("first\n" + opening * 5000), shell)
    assert script.commands[0].name == "first"


@pytest.mark.parametrize(
    "text",
    [
        "a \\\n  --b \\\n  # ... other options",
        "a --b \\\n\nc",
        "a\n\n# To go faster, add:\n--b",
        "a \\\n  ...\n  --b",
        "a [--b]\n  --c",
        "export A=1\n--b",
        "grep -c ^\nb",
        "a=(\n  --b\n  --c\n)",
        "a \\\n  --b\nscripts/c.sh",
        "wget https://example.com/v{{< version >}}/a",
        "cat <<A\n  cat <<A\n  it's\n  A\nA",
    ],
)
def test_what_may_work_or_is_a_sketch_has_no_problem(text):
    script = parse_script(lines_of(text), BASH)
    assert (script.problems, script.errors) == ([], [])


PIECES = [
    "a", "b=c", "'d;'", '"$e"', "$(", "`f`", "${g:-h}", "$((1))", "(", ")", "{", "}", ";", "&&",
    "|", "&", "\n", "if a; then", "else", "fi", "for i in a; do", "done", "case a in a)", ";;",
    "esac", "> f", "2>&1", "[[ a ]]", "f()", "# c\n", "<<E\nE\n", "!", "'", '"',
]  # fmt: skip


@pytest.mark.skipif(shutil.which("bash") is None, reason="needs bash")
def test_whatever_bash_accepts_has_no_error():
    random, accepted = Random(0), 0
    for _ in range(300):
        text = "a; " + " ".join(random.choices(PIECES, k=random.randint(1, 5))) + " a"
        checked = subprocess.run(["bash", "-n"], input=text, text=True, capture_output=True)
        if checked.returncode == 0 and not checked.stderr:
            accepted += 1
            assert parse_exactly(lines_of(text), BASH).errors == [], text
    assert accepted > 30
