"""The flags of a Python program that uses argparse, click or typer."""

import ast
import re
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

from runthrough.programs.program import Names, Program, Takes
from runthrough.programs.sources.flags import add_flag

_SWITCHES = ("store_true", "store_false", "store_const", "append_const", "count", "help", "version")
_PARSER_METHODS = ("add_argument", "parse_args", "add_argument_group", "add_subparsers")
_MAKE_PARSERS = ("ArgumentParser", "add_parser", "add_argument_group", "add_subparsers")
# With any of these, the program takes flags that the file does not spell out.
_OPEN_ENDED = re.compile(
    r"parse_known|\bargv\b|parents\s*=|prefix_chars|\b(?:click|typer|simple_parsing|jsonargparse)\b"
)
Function = ast.FunctionDef | ast.AsyncFunctionDef


def read_python(texts: Sequence[str], classes: Collection[str] = (), function: str = "") -> Program:
    """Each field of the `classes` is a flag too. With a `function`, only that one is read.

    Raises SyntaxError, or ValueError, for a text that is not Python.
    """
    with warnings.catch_warnings(action="ignore"):
        trees: list[ast.AST] = [ast.parse(text) for text in texts]
    nodes = [node for tree in trees for node in ast.walk(tree)]
    fields = {
        name: field.annotation for node in nodes if isinstance(node, ast.ClassDef)
        for name, field in _fields_of(node)
    }  # fmt: skip
    program = Program(clusters=True)
    # Some parsers are given dataclasses, and make a flag of each field.
    parsers = (
        n for n in nodes if isinstance(n, ast.Call) and _name_of(n).endswith("ArgumentParser")
    )
    given = {n.id for p in parsers for a in p.args for n in ast.walk(a) if isinstance(n, ast.Name)}
    for node in nodes:
        if isinstance(node, ast.ClassDef) and node.name in classes:
            for name, field in _fields_of(node):
                _add_field(program, name, field.annotation)
        elif isinstance(node, ast.ClassDef) and node.name in given:
            for name, _ in _fields_of(node):
                add_flag(program, [f"--{name}", f"--{name.replace('_', '-')}"], Takes.OPTIONAL)
    if function:
        chosen = (n for n in nodes if isinstance(n, Function) and n.name == function)
        nodes = [inner for node in chosen for inner in ast.walk(node)]
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    functions = [node for node in nodes if isinstance(node, Function)]
    source = "\n".join(texts)
    if re.search(r"^(?:import|from) typer\b", source, re.MULTILINE):
        _read_typer(program, functions, calls)
    elif re.search(r"^(?:import|from) (?:rich_)?click\b", source, re.MULTILINE):
        _read_click(program, functions)
    elif _read_argparse(program, calls, fields) and _owns_parser(nodes, calls):
        program.complete = len(texts) == 1 and not _OPEN_ENDED.search(source)
    program.required = program.required if program.complete else Names()
    if program.flags and "--help" not in program.flags:
        has_short = "-h" in program.flags or "-h" in program.aliases
        add_flag(program, ["--help"] if has_short else ["--help", "-h"], Takes.NOTHING)
    return program


def _name_of(node: ast.expr) -> str:
    """Returns `c` for `a.b.c(...)`."""
    node = node.func if isinstance(node, ast.Call) else node
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


def _constant(node: ast.expr | None) -> object:
    """Returns its value, or `...` if only running it would tell."""
    with suppress(ValueError, TypeError, RecursionError):
        return node and ast.literal_eval(node)
    return ...


def _strings(nodes: Sequence[ast.expr]) -> list[str]:
    return [value for value in map(_constant, nodes) if isinstance(value, str)]


def _keywords(call: ast.Call) -> dict[str | None, ast.expr]:
    return {keyword.arg: keyword.value for keyword in call.keywords}


def _choices(node: ast.expr | None) -> list[str]:
    values = _constant(node)
    if isinstance(values, list | tuple | set) and all(isinstance(v, str) for v in values):
        is_plain = all(re.fullmatch(r"\S+", value) for value in values)
        return (sorted(values) if isinstance(values, set) else list(values)) if is_plain else []
    return []


def _fields_of(node: ast.ClassDef) -> Iterator[tuple[str, ast.AnnAssign]]:
    for field in node.body:
        if isinstance(field, ast.AnnAssign) and (name := _name_of(field.target))[:1] != "_":
            yield name, field


def _takes_by_type(annotation: ast.expr | None) -> Takes:
    if isinstance(annotation, ast.Subscript) and isinstance(annotation.slice, ast.Tuple):
        has_metadata = _name_of(annotation.value) not in ("Union", "dict", "tuple", "Literal")
        annotation = annotation.slice.elts[0] if has_metadata else annotation
    text = ast.unparse(annotation) if annotation else ""
    names = set(re.findall(r"\w+", text.lower())) - {"none", "optional", "union", "typing"}
    if "bool" in names and "dict" not in names:
        return Takes.NOTHING if names == {"bool"} else Takes.OPTIONAL
    if names & {"list", "tuple", "set", "sequence"}:
        return Takes.LIST
    return Takes.INTEGER if names == {"int"} else Takes.TEXT


def _add_field(program: Program, name: str, annotation: ast.expr) -> None:
    """A field's metadata may give it other names."""
    spelt = [node for node in ast.walk(annotation) if isinstance(node, ast.Constant)]
    others = [text for text in _strings(spelt) if re.fullmatch(r"--?[a-z][\w-]*", text)]
    add_flag(program, ["--" + name.replace("_", "-"), *others], _takes_by_type(annotation))


def _read_argparse(program: Program, calls: list[ast.Call], fields: dict[str, ast.expr]) -> bool:
    """Returns whether every flag could be read."""
    is_closed, names_called = True, [_name_of(call) for call in calls]
    is_single = names_called.count("ArgumentParser") == 1 and "add_parser" not in names_called
    program.abbreviations = not any("allow_abbrev" in _keywords(call) for call in calls)
    for call in (call for call in calls if _name_of(call) == "add_argument"):
        names, keywords = _strings(call.args), _keywords(call)
        is_closed &= len(names) == len(call.args)
        if "nargs" in keywords and _name_of(keywords["nargs"]) == "REMAINDER":
            program.options_first = True
        if not names or not names[0].startswith("-"):
            continue
        takes = _argparse_takes(keywords, fields)
        choices = keywords.get("choices")
        is_text = _name_of(keywords.get("type", ast.Name("str"))) == "str"
        flag = add_flag(program, names, takes, _choices(choices) if is_text else ())
        if _name_of(keywords.get("action", call)) == "BooleanOptionalAction":
            add_flag(program, [f"--no-{flag[2:]}"], Takes.NOTHING)
        if is_single and _constant(keywords.get("required")) is True:
            program.required = Names([*program.required, flag])
    return is_closed


def _argparse_takes(keywords: dict[str | None, ast.expr], fields: dict[str, ast.expr]) -> Takes:
    action, count = _constant(keywords.get("action")), _constant(keywords.get("nargs"))
    if action in _SWITCHES or count == 0:
        return Takes.NOTHING
    if count in ("?", "*") or count is ...:
        return Takes.OPTIONAL
    if count not in (None, 1):
        return Takes.LIST
    if action is ...:
        is_pair = _name_of(keywords["action"]) == "BooleanOptionalAction"
        return Takes.NOTHING if is_pair else Takes.OPTIONAL
    if more := keywords.get(None):  # `**settings["max_length"]` stands for a field of that name
        key = _constant(more.slice) if isinstance(more, ast.Subscript) else None
        return _takes_by_type(fields[str(key)]) if str(key) in fields else Takes.OPTIONAL
    return (
        Takes.INTEGER if "type" in keywords and _name_of(keywords["type"]) == "int" else Takes.TEXT
    )


def _owns_parser(nodes: list[ast.AST], calls: list[ast.Call]) -> bool:
    """Says whether the file makes its parser, uses it, and lends it to no other file."""
    own = {node.name for node in nodes if isinstance(node, Function)} - {"__init__"}
    parsers = {
        _name_of(call.func.value)
        for call in calls
        if isinstance(call.func, ast.Attribute) and call.func.attr in _PARSER_METHODS
    }
    lent = (
        _name_of(value) in parsers
        for call in calls
        if not (isinstance(call.func, ast.Name) and call.func.id in own)
        for value in (*call.args, *_keywords(call).values())
    )
    borrowed = (
        _name_of(node.value) not in (*own, *_MAKE_PARSERS, "add_mutually_exclusive_group")
        for node in nodes
        if isinstance(node, ast.Assign) and _name_of(node.targets[0]) in parsers
    )
    is_used = {"ArgumentParser", "parse_args"} <= set(map(_name_of, calls))
    return is_used and not any(lent) and not any(borrowed)


def _read_click(program: Program, functions: list[Function]) -> None:
    commands = [f for f in functions if {"command", "group"} & {*map(_name_of, f.decorator_list)}]
    decorators = [decorator for each in commands for decorator in each.decorator_list]
    for call in decorators:
        if not isinstance(call, ast.Call) or not _name_of(call).endswith("option"):
            continue
        keywords, kind = _keywords(call), _keywords(call).get("type")
        names = [part.strip() for text in _strings(call.args) for part in text.split("/")]
        is_pair = any("/" in text for text in _strings(call.args))
        takes = (
            Takes.INTEGER if kind and _name_of(kind) in ("int", "INT", "IntRange") else Takes.TEXT
        )
        if is_pair or keywords.keys() & {"is_flag", "count", "flag_value"}:
            takes = Takes.NOTHING
        elif keywords.keys() & {"nargs", None}:
            takes = Takes.OPTIONAL
        choices = kind.args[:1] if isinstance(kind, ast.Call) and _name_of(kind) == "Choice" else []
        if names := [name for name in names if name.startswith("-")]:
            add_flag(program, names, takes, _choices(choices[0]) if choices else ())


def _read_typer(program: Program, functions: list[Function], calls: list[ast.Call]) -> None:
    run = {_name_of(value) for call in calls if _name_of(call) == "run" for value in call.args}
    commands = [
        each
        for each in functions
        if each.name in run or {"command", "callback"} & {*map(_name_of, each.decorator_list)}
    ]
    for arguments in (command.args for command in commands):
        missing: list[ast.expr | None] = [None] * (len(arguments.args) - len(arguments.defaults))
        defaults = [*missing, *arguments.defaults, *arguments.kw_defaults]
        for parameter, default in zip(arguments.args + arguments.kwonlyargs, defaults, strict=True):
            parts = [node for each in (parameter, default) if each for node in ast.walk(each)]
            made = {_name_of(node): node for node in parts if isinstance(node, ast.Call)}
            if "Argument" in made or not (default or "Option" in made):
                continue
            given = _strings(made["Option"].args) if "Option" in made else []
            names = [name for text in given if text[:1] == "-" for name in text.split("/")]
            plain, takes = parameter.arg.replace("_", "-"), _takes_by_type(parameter.annotation)
            is_switch = takes is Takes.NOTHING or isinstance(_constant(default), bool)
            usual = [f"--{plain}", f"--no-{plain}"] if is_switch else [f"--{plain}"]
            add_flag(program, names or usual, Takes.NOTHING if is_switch else takes)
    for name in ("--install-completion", "--show-completion") if commands else ():
        add_flag(program, [name], Takes.OPTIONAL)
