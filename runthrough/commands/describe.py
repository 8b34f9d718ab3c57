"""`runthrough describe`"""

import argparse
import json
import sys
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

from runthrough.errors import UsageError
from runthrough.pages.files import read_stream, read_text, split_lines
from runthrough.programs.program import Program, Takes
from runthrough.programs.sources.compiled import keys_of_map, read_cpp, read_go, read_rust
from runthrough.programs.sources.help_text import read_help
from runthrough.programs.sources.names import names_in
from runthrough.programs.sources.python import read_python
from runthrough.programs.sources.removals import notes_in, removed_flags
from runthrough.reports.terminal import emit

EXAMPLES = """examples:
  acme serve --help | runthrough describe "acme serve" - --upstream 2.1 > acme-flags.toml
  runthrough describe "acme serve" acme/cli.py acme/options.py --fields ServerOptions

A file is read by its suffix: .py (argparse, click, typer), .rs (clap), .cpp (cxxopts), .go (cobra).
Any other is help text. Nothing is imported or run.
"""
_WIDTH = 100
_CPP = (".cpp", ".cc")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    add = parser.add_argument
    add("name", metavar="COMMAND", help="the words that start the program")
    add("files", nargs="+", type=Path, metavar="FILE", help="its source or help text; - is stdin")
    add("--upstream", default="", metavar="VERSION", help="the version that the files are from")
    add(
        "--fields",
        nargs="+",
        default=[],
        metavar="CLASS",
        help="Python classes whose fields are flags",
    )
    add(
        "--within",
        default="",
        metavar="NAME",
        help="read one Python function, or one cobra command",
    )
    add("--methods", metavar="NAME", help="the `Literal`, enum or C++ map of speculation methods")
    add("--keys", metavar="CLASS", help="the Python class whose fields are a speculative config")
    add(
        "--earlier",
        nargs="+",
        type=Path,
        default=[],
        metavar="FILE",
        help="the same files of earlier versions, to list the flags that were removed",
    )


def execute(args: argparse.Namespace) -> int:
    if not args.name.strip():
        raise UsageError("name the command that starts the program")
    if len({file.suffix for file in args.files + args.earlier}) > 1:
        raise UsageError("give files of one kind: source in one language, or help text")
    program = _read(args, texts := _texts(args.files))
    if not program.flags:
        raise UsageError(f"found no flags in {', '.join(map(str, args.files))}")
    if earlier := _texts(args.earlier):
        before, is_python = _read(args, earlier), args.files[0].suffix == ".py"
        notes = [note for text in earlier for note in notes_in(text, is_python)]
        program.removed = removed_flags(program, before, notes)
    emit("\n".join([*_as_toml(program, args), *_speculation(texts, args)]))
    return 0


def _texts(files: list[Path]) -> list[str]:
    read = (read_stream(sys.stdin.buffer, f) if str(f) == "-" else read_text(f) for f in files)
    return ["".join(line + "\n" for line in split_lines(text)) for text, _ in read]


def _read(args: argparse.Namespace, texts: list[str]) -> Program:
    suffix, text = args.files[0].suffix, "\n".join(texts)
    if suffix == ".py":
        try:
            return read_python(texts, args.fields, args.within)
        except (SyntaxError, ValueError, RecursionError) as error:
            raise UsageError(f"cannot read the source as Python: {error}") from error
    if suffix == ".go":
        return read_go(text, args.within)
    readers = {".rs": read_rust, **dict.fromkeys(_CPP, read_cpp)}
    return readers.get(suffix, read_help)(text)


def _as_toml(program: Program, args: argparse.Namespace) -> Iterator[str]:
    sources = ", ".join(
        "its help text" if str(file) == "-" else file.name for file in args.files[:8]
    )
    sources += " and others" if len(args.files) > 8 else ""
    said = f"Written by `runthrough describe` from {sources}. Write it anew, and do not edit it."
    yield textwrap.fill(said, _WIDTH, initial_indent="# ", subsequent_indent="# ")
    yield "\n[[program]]"
    yield f"name = {_quoted(args.name)}"
    yield f"commands = [{_quoted(args.name)}]"
    yield from [f"version = {_quoted(args.upstream)}"] if args.upstream else []
    yield from ["abbreviations = true"] if program.abbreviations else []
    for takes in Takes:
        if flags := sorted(flag for flag, kind in program.flags.items() if kind is takes):
            yield _listed(takes.value, flags)
    choices = {flag: " ".join(values) for flag, values in program.choices.items()}
    tables = {"aliases": program.aliases, "choices": choices, "removed": program.removed}
    for title, table in tables.items():
        yield from [f"\n[program.{title}]"] if table else []
        yield from (f"{_quoted(key)} = {_quoted(value)}" for key, value in sorted(table.items()))


def _speculation(texts: list[str], args: argparse.Namespace) -> Iterator[str]:
    wanted = {key: name for key in ("methods", "keys") if (name := getattr(args, key))}
    yield from ["\n[program.speculation]"] if wanted else []
    read = keys_of_map if args.files[0].suffix in _CPP else names_in
    try:
        yield from (_listed(key, read(texts, name)) for key, name in wanted.items())
    except (SyntaxError, ValueError) as error:
        raise UsageError(f"--methods and --keys read Python or C++ source: {error}") from error
    yield from ["refuses_other_keys = true"] if args.keys else []


def _listed(key: str, names: Sequence[str]) -> str:
    text = f'{key} = """{_quoted(" ".join(names))[1:-1]}"""'
    return textwrap.fill(
        text, _WIDTH, subsequent_indent="    ", break_on_hyphens=False, break_long_words=False
    )


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
