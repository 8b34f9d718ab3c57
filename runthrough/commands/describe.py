"""`runthrough describe`"""

import argparse
import sys
import textwrap
from collections.abc import Sequence
from pathlib import Path

import tomli_w

from runthrough.errors import UsageError
from runthrough.pages.files import read_stream, read_text, split_lines
from runthrough.programs.program import Program, Takes
from runthrough.programs.sources.compiled import keys_of_map, read_cpp, read_go, read_rust
from runthrough.programs.sources.help_text import read_help
from runthrough.programs.sources.names import names_in
from runthrough.programs.sources.python import read_python
from runthrough.programs.sources.removals import notes_in, removed_flags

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
    toml = tomli_w.dumps({"program": [_table(program, texts, args)]}, multiline_strings=True)
    print(_header(args.files), toml, sep="\n\n", end="")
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


def _header(files: list[Path]) -> str:
    sources = ", ".join("its help text" if str(file) == "-" else file.name for file in files[:8])
    sources += " and others" if len(files) > 8 else ""
    said = f"Written by `runthrough describe` from {sources}. Write it anew, and do not edit it."
    return textwrap.fill(said, _WIDTH, initial_indent="# ", subsequent_indent="# ")


def _table(program: Program, texts: list[str], args: argparse.Namespace) -> dict[str, object]:
    """Returns the description's keys, without those that are empty."""
    table: dict[str, object] = {
        "name": args.name,
        "commands": args.name,
        "version": args.upstream,
        "abbreviations": program.abbreviations,
    }
    for takes in Takes:
        table[takes.value] = _joined(
            sorted(f for f, kind in program.flags.items() if kind is takes)
        )
    table["aliases"] = dict(sorted(program.aliases.items()))
    table["choices"] = {flag: _joined(values) for flag, values in sorted(program.choices.items())}
    table["removed"] = dict(sorted(program.removed.items()))
    table["speculation"] = _speculation(texts, args)
    return {key: value for key, value in table.items() if value}


def _speculation(texts: list[str], args: argparse.Namespace) -> dict[str, object]:
    read = keys_of_map if args.files[0].suffix in _CPP else names_in
    table: dict[str, object] = {}
    try:
        if args.methods:
            table["methods"] = _joined(read(texts, args.methods))
        if args.keys:
            table |= {"keys": _joined(read(texts, args.keys)), "refuses_other_keys": True}
    except (SyntaxError, ValueError) as error:
        raise UsageError(f"--methods and --keys read Python or C++ source: {error}") from error
    return table


def _joined(names: Sequence[str]) -> str:
    return textwrap.fill(" ".join(names), _WIDTH, break_on_hyphens=False, break_long_words=False)
