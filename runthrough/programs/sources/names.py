"""The names that Python source allows for something, such as its speculation methods."""

import ast
from collections.abc import Iterator, Mapping, Sequence


def names_in(texts: Sequence[str], definition: str) -> tuple[str, ...]:
    """Returns the strings of a `Literal` type, the members of an enum, or the fields of a class.

    Raises ValueError if the texts have no such definition.
    """
    definitions: dict[str, ast.AST] = {}
    for node in (node for text in texts for node in ast.parse(text).body):
        match node:
            case ast.ClassDef(name=name):
                definitions[name] = node
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=value)
                | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
            ):
                definitions[name] = value
    if not (names := sorted(set(_names(definition, definitions)))):
        raise ValueError(f"no `Literal` type or class is called {definition}")
    return tuple(names)


def _names(name: str, definitions: Mapping[str, ast.AST]) -> Iterator[str]:
    others = {other: node for other, node in definitions.items() if other != name}
    definition = definitions.get(name)
    if isinstance(definition, ast.ClassDef):
        yield from (each for each in map(_member, definition.body) if each and each[0] != "_")
    elif definition:
        for node in ast.walk(definition):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield node.value
            elif isinstance(node, ast.Name):  # a type may be made of others
                yield from _names(node.id, others)


def _member(statement: ast.stmt) -> str:
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return "" if "init=False" in ast.unparse(statement) else name
    return ""
