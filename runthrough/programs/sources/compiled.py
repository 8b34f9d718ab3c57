"""The flags of programs in Rust, C++ and Go, read from the forms that their libraries prescribe."""

import re
from collections.abc import Sequence

from runthrough.programs.program import Program, Takes
from runthrough.programs.sources.flags import add_flag

_CLAP = re.compile(r"#\[(?:clap|arg)\((.*?)\)\]\s*(?:pub\s+)?(\w+):\s*([\w<>:]+)", re.DOTALL)
# This matches a name, and all up to the next option or the end of the statement.
_CXXOPTS = re.compile(r'^\s*\("((?:\w, ?)?[\w-]+)",(.*?)(?=^\s*\("|\);$)', re.MULTILINE | re.DOTALL)
# This matches names, perhaps their negations, and the parameters that take the values.
_COMMON_ARG = re.compile(
    r"common_arg\(\s*\{([^{}]*)\},\s*(?:\{([^{}]*)\},)?.*?\[\w*\]\(common_params &\s*\w*([^)]*)\)",
    re.DOTALL,
)
_COBRA = re.compile(
    r'(\w+)\.(?:Persistent)?Flags\(\)\.([A-Z]\w+)\((?:&[\w.]+, )?"([\w-]+)"(?:, "(\w)")?'
)


def read_rust(text: str) -> Program:
    """Reads the fields of a struct that derives clap's parser."""
    program = Program()
    for settings, field, kind in _CLAP.findall(re.sub(r"(?m)^\s*//.*", "", text)):
        given = dict(re.findall(r"""\b(long|short)\b(?:\s*=\s*["']([\w-]+))?""", settings))
        if "long" in given:
            names = ["--" + (given["long"] or field.replace("_", "-"))]
            names += ["-" + (given["short"] or field[0])] if "short" in given else []
            is_integer = re.fullmatch(r"(?:Option<)?[ui](?:size|\d+)>?", kind)
            takes = Takes.NOTHING if kind == "bool" else Takes.INTEGER if is_integer else Takes.TEXT
            add_flag(program, names, takes)
    return program


def read_cpp(text: str) -> Program:
    """Reads cxxopts, or a table of `common_arg`."""
    program = Program()
    for spelt, rest in _CXXOPTS.findall(text) if "cxxopts" in text else ():
        kind = "".join(re.findall(r"cxxopts::value<([\w:<>]+)>", rest)[:1])
        names = [f"-{n}" if len(n) == 1 else f"--{n}" for n in re.split(", ?", spelt)]
        takes = Takes.INTEGER if re.fullmatch(r"u?int\w*|size_t", kind) else Takes.TEXT
        is_optional = kind == "bool" or "implicit_value" in rest
        add_flag(
            program, names, Takes.OPTIONAL if is_optional else takes if kind else Takes.NOTHING
        )
    for spelt, negations, parameters in _COMMON_ARG.findall(text):
        takes = Takes.INTEGER if re.match(r", int\b", parameters) else Takes.TEXT
        takes = Takes.LIST if parameters.count(",") > 1 else takes
        takes = Takes.NOTHING if not parameters or "bool" in parameters else takes
        for group in (spelt, negations):
            if names := re.findall(r'"(-[^"]+)"', group):
                add_flag(program, names, takes)
    return program


def keys_of_map(texts: Sequence[str], name: str) -> tuple[str, ...]:
    """Returns the string keys that a C++ map is initialized with, or raises ValueError."""
    code = re.sub(r"(?m)^\s*//.*", "", "\n".join(texts))
    entries = re.search(rf"\b{re.escape(name)}\s*=?\s*\{{(.*?)\}};", code, re.DOTALL)
    if not (keys := re.findall(r'\{\s*"([^"]+)"\s*,', entries[1]) if entries else []):
        raise ValueError(f"no map with string keys is called {name}")
    return tuple(sorted(keys))


def read_go(text: str, within: str = "") -> Program:
    """Reads cobra. `within` is the variable that holds one subcommand."""
    program = Program()
    for command, kind, name, short in _COBRA.findall(text):
        if within in ("", command) and not kind.startswith(
            ("Get", "Mark", "Lookup", "Set", "Changed")
        ):
            names = [f"--{name}", *([f"-{short}"] if kind.endswith("P") and short else [])]
            takes = Takes.INTEGER if kind.startswith(("Int", "Uint")) else Takes.TEXT
            add_flag(program, names, Takes.NOTHING if kind.startswith("Bool") else takes)
    return program
