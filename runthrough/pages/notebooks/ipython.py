"""A code cell -> the shell scripts and plain Python that do what IPython would."""

import ast
import builtins
import re
import shlex
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import dropwhile

from runthrough.pages.notebooks.layout import Row, Swap

COMMENT, SHELL, PYTHON = "comment", "bash", "python"

_CELL_MAGIC = re.compile(r"%%(\w+)\s*(.*)")
_WRAPPERS = ("time", "timeit", "capture", "prun")  # the rest of such a cell is as usual
_PROGRAMS = "pip|uv|conda|mamba|cd|pushd|popd|ls|cat|cp|mv|rm|mkdir|rmdir"
_ESCAPE = re.compile(r"(\s*)(?:([\w.]+(?:, *[\w.]+)*)\s*=\s*)?(!!?(?!=)\s*|%(?=[A-Za-z]))")
_AUTOMAGIC = re.compile(rf"(?:{_PROGRAMS}) +[^\s=(]")
_PROGRAM = re.compile(rf"(?:{_PROGRAMS})(?!\S)")
_ENV = re.compile(r"(?:set_)?env\s+(\w+)(\s*=\s*|\s+)(\S.*?)\s*$")
_CD = re.compile(r"cd\s+(?:-q\s+)?((?:~/)?)(\S.*)")
_QUOTED = re.compile(r"""^["'~-]|[\\$#]""")  # a folder that is already written for a shell
_PLAIN_STRING = r"""("[^"$`\\]*"|'[^'\\]*')"""
_SETS_VARIABLE = re.compile(rf"""os\.environ\[["'](\w+)["']\] *= *{_PLAIN_STRING}(?: +#.*| *)$""")
_CHANGES_FOLDER = re.compile(rf"os\.chdir\({_PLAIN_STRING}\)(?: +#.*| *)$")
_HELP = re.compile(r"\s*(?:\?{1,2}[\w.%]+|[\w.%]+\?{1,2})\s*$")
_DIRECTIVE = re.compile(r"#\s*run-?thr\w*\s*:", re.IGNORECASE)
_FIELD = re.compile(r"\{\{|\}\}|\$\$|\$(\w+)|\{([^{}]*)\}")
_CHANGES_SHELL = re.compile(
    r"(?:^|[;&|(])\s*(?:(?:cd|pushd|popd|export|source|set|unset|exit|exec|alias|\.)(?!\S)"
    r"|conda activate|\w+=\S*\s*(?:$|[;&]))",
    re.MULTILINE,
)
_TOKEN = re.compile(r'''#.*|"""|\'\'\'|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[][(){}]''')


@dataclass(slots=True)
class Script:
    language: str
    rows: list[Row]
    file: str = ""  # as which it is saved
    appends: bool = False


@dataclass(slots=True)
class Kernel:
    """Follows the cells in order, for the Python values that shell lines may use."""

    language: str
    names: dict[str, str | None] = field(default_factory=dict)  # None where only a run would tell
    has_moved: bool = False  # by Python, so that the shell's folder is no longer the kernel's

    def scripts_of(self, rows: list[Row]) -> Iterator[Script]:
        while rows and (not rows[0].source.strip() or _DIRECTIVE.match(rows[0].source)):
            if (row := rows.pop(0)).source.strip():
                yield Script(COMMENT, [row])
        code = next((n for n, row in enumerate(rows) if row.source.strip()[:1] not in "#"), 0)
        if code and _CELL_MAGIC.match(rows[code].source):  # Colab puts `#@title` above it
            yield from (Script(COMMENT, [r]) for r in rows[:code] if _DIRECTIVE.match(r.source))
            rows = rows[code:]
        magic = _CELL_MAGIC.match(rows[0].source) if rows else None
        if magic and magic[1] in _WRAPPERS:
            yield from self.scripts_of(list(dropwhile(_is_wrapper, rows)))
            return
        if magic is None:
            yield from (
                self._split(rows) if self.language == PYTHON else [Script(self.language, rows)]
            )
            return
        while rows[1:] and _DIRECTIVE.match(rows[1].source):
            yield Script(COMMENT, [rows.pop(1)])
        name, words, body = magic[1], magic[2].split(), rows[1:]
        name = words[0].rpartition("/")[2] if name == "script" and words else name
        name = SHELL if name == "shell" else name  # Colab's
        if name in ("writefile", "file") and words:
            yield Script("text", body, words[-1].strip("'\""), words[0] in ("-a", "--append"))
        elif name in ("bash", "sh", "zsh") and "--bg" in words and body:
            yield Script(SHELL, _between("(", body, ") &"))
        else:
            yield Script(name, _in_own_shell(body) if name in ("bash", "sh", "zsh") else body)

    def _split(self, rows: list[Row]) -> Iterator[Script]:
        script, learnt = Script(PYTHON, []), 0
        for statement in _statements(rows):
            source = statement[0].source
            language, new = script.language, statement
            if _DIRECTIVE.match(source):
                language = COMMENT
            elif source.strip() and not source.lstrip().startswith("#"):
                if script.language == PYTHON and _ESCAPE.match(source):
                    self._learn(script.rows[learnt:])
                    learnt = len(script.rows)
                language, new = self._translate(statement, script)
            if language != script.language or language == COMMENT:
                yield from self._finished(script)
                script, learnt = Script(language, []), 0
            script.rows += new
        yield from self._finished(script)

    def _finished(self, script: Script) -> Iterator[Script]:
        if script.language == PYTHON:
            self._learn(script.rows)
            if any(re.match(r"\s*display\(", row.source) for row in script.rows):
                if "display" not in self.names:  # IPython has it built in
                    script.rows.insert(0, script.rows[0]._replace(added="display = print"))
                self.names["display"] = None
        yield script

    def _translate(self, rows: list[Row], before: Script) -> tuple[str, list[Row]]:
        first = rows[0]
        escape = _ESCAPE.match(first.source)
        if escape is None:
            # The shell keeps the folder and the environment, and Python takes them from it.
            if found := _SETS_VARIABLE.match(first.source):
                swaps = [
                    Swap(0, found.start(1), "export "),
                    Swap(found.end(1), found.start(2), "="),
                ]
                return SHELL, [first._replace(swaps=tuple(swaps))]
            if found := _CHANGES_FOLDER.match(first.source):
                swaps = [Swap(0, found.start(1), "cd "), Swap(found.end(1), found.end(1) + 1, "")]
                return SHELL, [first._replace(swaps=tuple(swaps))]
            if _AUTOMAGIC.match(first.source) and first.source.split()[0] not in self.names:
                return SHELL, rows
            return PYTHON, _replaced(rows, "pass") if _HELP.match(first.source) else rows
        indent, target, mark = escape.groups()
        swaps, rest, end = [Swap(0, escape.end(), "")], first.source[escape.end() :], escape.end()
        if mark == "%" and (env := _ENV.match(rest)):
            swaps = [
                Swap(0, end + env.start(1), "export "),
                *_as_one_word(first.source, end + env.start(2), end + env.start(3), "="),
            ]
        elif mark == "%" and (folder := _CD.match(rest)):
            start = end + folder.start(1)
            swaps = [Swap(0, start, "cd ")]
            if not _QUOTED.search(folder[2]):
                swaps += _as_one_word(first.source, end + folder.start(2), end + folder.start(2))
        elif mark == "%" and re.match(r"run\s+\S+\.py\b", rest):
            swaps = [Swap(0, end + len("run"), "python")]
        elif mark == "%" and (timed := re.match(r"time\s+", rest)):
            swaps = [Swap(escape.start(3), end + timed.end(), "")]
            return PYTHON, [first._replace(swaps=tuple(swaps)), *rows[1:]]
        elif mark == "%" and not _PROGRAM.match(rest):
            return PYTHON, _replaced(rows, f"{target} = None" if target else "pass")
        rows = [first._replace(swaps=tuple(swaps)), *rows[1:]]
        expanded, is_known = self._expanded(rows)
        is_nested = indent and before.language == PYTHON and _has_code(before.rows)
        if is_known and not (is_nested or target or self.has_moved):
            return SHELL, expanded if mark == "%" else _in_own_shell(expanded)
        call = _as_python("\n".join(row.text for row in expanded), target, mark == "%")
        return PYTHON, _replaced(rows, call, keeps_indent=bool(is_nested))

    def _expanded(self, rows: list[Row]) -> tuple[list[Row], bool]:
        """With `{name}` and `$name` filled in. If one is not Python's, IPython fills in none.

        An expression whose value only a run would tell is left between NUL characters.
        """
        expanded, is_known = [], True
        for row in rows:
            swaps = list(row.swaps)
            for found in _FIELD.finditer(row.source):
                expression = found[1] or found[2]
                if found[1] and row.source.count("'", 0, found.start()) % 2:
                    continue
                if expression is None:
                    swaps.append(Swap(*found.span(), found[0][0]))
                elif not self._is_python(expression):
                    return rows, True
                else:
                    value = self.names.get(expression.strip())
                    is_known = is_known and value is not None
                    swaps.append(
                        Swap(*found.span(), f"\0{expression}\0" if value is None else value)
                    )
            expanded.append(row._replace(swaps=tuple(sorted(swaps))))
        return expanded, is_known

    def _is_python(self, expression: str) -> bool:
        tree = _parse(expression.strip(), "eval")
        names = {n.id for n in ast.walk(tree) if isinstance(n, ast.Name)} if tree else set()
        return bool(names & self.names.keys()) and names <= {*self.names, *dir(builtins)}

    def _learn(self, rows: list[Row]) -> None:
        text = "\n".join(row.text for row in rows)
        self.has_moved = self.has_moved or "chdir(" in text
        tree = _parse(text, "exec")
        if not isinstance(tree, ast.Module):  # it breaks off within a loop, say
            heads = re.findall(
                r"(?m)^\s*(?:for ([\w, ]+?) in |([\w, ]+)=)|\b(?:as|import) (\w+)", text
            )
            self.names |= dict.fromkeys(re.findall(r"\w+", " ".join(map(" ".join, heads))))
            return
        for statement in tree.body:
            self.names |= dict.fromkeys(_bound_by(statement))
            match statement:
                case ast.Assign([ast.Name(name)], ast.Constant(str() | int() | float() as value)):
                    self.names[name] = str(value) if str(value).isprintable() else None


def _bound_by(statement: ast.stmt) -> Iterator[str]:
    for node in ast.walk(statement):
        match node:
            case ast.Name(name, ast.Store()) | ast.FunctionDef(name) | ast.arg(name):
                yield name
            case ast.alias(name, other):
                yield other or name.partition(".")[0]


def _parse(text: str, mode: str) -> ast.AST | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text, mode=mode)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _statements(rows: list[Row]) -> Iterator[list[Row]]:
    """Logical lines, so that a `!` or `%` within a string or brackets is left alone."""
    statement: list[Row] = []
    depth, quote = 0, ""
    for row in rows:
        statement.append(row)
        tokens = [] if _ESCAPE.match(statement[0].source) else _TOKEN.finditer(row.source)
        for token in (found[0] for found in tokens):
            if quote:
                quote = "" if quote in token else quote
            elif token in ('"""', "'''"):
                quote = token
            else:
                depth += (token in "([{") - (token in ")]}")
        if depth <= 0 and not quote and not row.source.endswith("\\"):
            yield statement
            statement, depth = [], 0
    if statement:
        yield statement


def _as_one_word(source: str, gap: int, start: int, joint: str = "") -> list[Swap]:
    """Quotes the line from `start` on, if it needs that. `joint` replaces what `gap` skips."""
    value = source[start:].rstrip()
    plain = _FIELD.sub("a", value)
    quote = "'" * (shlex.quote(plain) != plain)
    return [
        Swap(gap, start, joint + quote),
        *(Swap(start + n, start + n + 1, "'\\''") for n, char in enumerate(value) if char == "'"),
        Swap(start + len(value), len(source), quote),
    ]


def _is_wrapper(row: Row) -> bool:
    magic = _CELL_MAGIC.match(row.source)
    return magic is not None and magic[1] in _WRAPPERS


def _has_code(rows: list[Row]) -> bool:
    return any(row.text.strip()[:1] not in ("", "#") for row in rows)


def _between(before: str, rows: list[Row], after: str) -> list[Row]:
    return [rows[0]._replace(added=before), *rows, rows[-1]._replace(added=after)]


def _in_own_shell(rows: list[Row]) -> list[Row]:
    """Each `!` line and `%%bash` cell gets a new shell, so its `cd` or `export` does not last."""
    changes = _CHANGES_SHELL.search("\n".join(row.text for row in rows))
    return _between("(", rows, ")") if changes else rows


def _replaced(rows: list[Row], text: str, keeps_indent: bool = True) -> list[Row]:
    source = rows[0].source
    start = len(source) - len(source.lstrip()) if keeps_indent else 0
    first = rows[0]._replace(swaps=(Swap(start, len(source), text),))
    return [first, *(row._replace(swaps=(Swap(0, len(row.source), ""),)) for row in rows[1:])]


def _as_python(command: str, target: str | None, is_magic: bool) -> str:
    def joined(text: str) -> str:
        pieces = enumerate(text.split("\0"))
        return " + ".join(f"str({piece})" if n % 2 else repr(piece) for n, piece in pieces)

    if is_magic and command.startswith("cd "):
        folder = joined(_unquoted(command.removeprefix("cd ").strip().strip('"')))
        return f'__import__("os").chdir(__import__("os").path.expanduser({folder}))'
    if is_magic and command.startswith("export "):
        name, _, value = command.removeprefix("export ").partition("=")
        return f'__import__("os").environ[{name!r}] = {joined(_unquoted(value))}'
    if target:
        return f'{target} = __import__("subprocess").getoutput({joined(command)}).splitlines()'
    return f'__import__("subprocess").run(["bash", "-c", {joined(command)}], check=True)'


def _unquoted(word: str) -> str:
    """Undoes `_as_one_word`."""
    return re.sub(r"^(~/)?'(.*)'$", r"\1\2", word).replace("'\\''", "'")
