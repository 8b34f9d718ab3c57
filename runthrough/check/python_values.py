"""Follows constants through a Python block's assignments."""

import ast
from collections.abc import Sequence
from typing import Any, NamedTuple

from runthrough.pages.model import Line
from runthrough.programs.arguments import UNKNOWN

MAX_TEXT = 4096


class Text(str):
    """This string remembers where it was written."""

    written: Line


class PythonCall(NamedTuple):
    node: ast.Call
    owner: Any  # In `a.b.c()`, this is the value of `a`.
    method: str  # This is `b.c`.
    function: str  # This is `a.b.c`.
    arguments: list[Any]
    keywords: dict[str, Any]


class Evaluator:
    """Whatever it cannot follow is UNKNOWN."""

    def __init__(self, lines: Sequence[Line], margin: int, names: dict[str, object]) -> None:
        self.lines = lines
        self.margin = margin  # This much indentation was removed before the code was parsed.
        self.names = names

    def visit_all(self, nodes: Sequence[Any]) -> None:
        for node in nodes:
            if isinstance(node, ast.AST):
                self.visit(node)

    def visit(self, node: ast.AST) -> Any:
        if method := _VISITORS.get(type(node)):
            return method(self, node)
        if isinstance(name := getattr(node, "name", None), str):
            self.names[name] = UNKNOWN
        for field in node._fields:
            value = getattr(node, field, None)
            if isinstance(value, list):
                self.visit_all(value)
            elif isinstance(value, ast.AST) and field != "ctx":
                self.visit(value)
        return UNKNOWN

    def source_of(self, node: ast.expr) -> Line:
        """Returns the node's part of its first line. Its offsets count bytes, after any dedent."""
        line = self.lines[min(node.lineno, len(self.lines)) - 1]
        margin = self.margin if line.text[: self.margin].isspace() else 0
        end = node.end_col_offset if node.end_lineno == node.lineno else None
        start, end = node.col_offset, len(line.text) if end is None else end
        if not line.text.isascii():
            data = line.text[margin:].encode(errors="replace")
            start, end = (len(data[:at].decode(errors="ignore")) for at in (start, end))
        return line.cut(margin + start, margin + end)

    def text(self, value: str, written: Line) -> Text:
        text = Text(value if len(value) <= MAX_TEXT else UNKNOWN)
        text.written = written
        return text

    def constant(self, node: ast.Constant) -> Any:
        value = node.value
        return self.text(value, self.source_of(node)) if isinstance(value, str) else value

    def name(self, node: ast.Name) -> Any:
        if not isinstance(node.ctx, ast.Load):
            self.names[node.id] = UNKNOWN
        return self.names.get(node.id, UNKNOWN)

    def alias(self, node: ast.alias) -> None:
        self.names[node.asname or node.name.partition(".")[0]] = UNKNOWN

    def argument(self, node: ast.arg) -> None:
        self.names[node.arg] = UNKNOWN

    def function(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> str:
        parameters = [arg.arg for arg in ast.walk(node.args) if isinstance(arg, ast.arg)]
        shadowed = {name: self.names[name] for name in parameters if name in self.names}
        self.visit_all([node.args, *(node.body if isinstance(node.body, list) else [node.body])])
        self.names.update(shadowed)
        self.names[getattr(node, "name", "")] = UNKNOWN
        return UNKNOWN

    def comprehension(self, node: Any) -> str:
        self.visit_all(node.generators)
        self.visit_all([getattr(node, part, None) for part in ("elt", "key", "value")])
        return UNKNOWN

    def assign(self, node: ast.Assign | ast.AnnAssign) -> None:
        value = self.visit(node.value) if node.value else UNKNOWN
        for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
            if isinstance(target, ast.Name):
                self.names[target.id] = value
            elif isinstance(target, ast.Subscript) and isinstance(target.value, ast.Name):
                table, key = self.visit(target.value), self.visit(target.slice)
                if isinstance(table, dict) and isinstance(key, str):
                    self.names[target.value.id] = table | {key: value}
            else:
                self.visit(target)

    def with_item(self, node: ast.withitem) -> None:
        value = self.visit(node.context_expr)
        if isinstance(node.optional_vars, ast.Name):
            self.names[node.optional_vars.id] = value
        elif node.optional_vars:
            self.visit(node.optional_vars)

    def dictionary(self, node: ast.Dict) -> dict[str, Any]:
        table: dict[str, Any] = {}
        for key_node, value_node in zip(node.keys, node.values, strict=True):
            key, value = self.visit(key_node) if key_node else None, self.visit(value_node)
            if isinstance(key, str):
                table[key] = value
            elif key_node is None:
                table |= value if isinstance(value, dict) else {UNKNOWN: UNKNOWN}
        return table

    def joined(self, node: ast.JoinedStr | ast.BinOp) -> Any:
        if isinstance(node, ast.JoinedStr):
            inner = [v.value if isinstance(v, ast.FormattedValue) else v for v in node.values]
        else:
            inner = [node.left, node.right]
        parts = [self.visit(part) for part in inner]
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitOr):
            return _merged(*parts)
        kinds = str if isinstance(node, ast.BinOp) else (str, int)
        if isinstance(node, ast.BinOp) and not isinstance(node.op, ast.Add):
            return UNKNOWN
        texts = [str(p) if isinstance(p, kinds) and not _is_huge(p) else UNKNOWN for p in parts]
        first = next((part for part in parts if isinstance(part, Text) and part), None)
        return self.text("".join(texts), first.written if first else self.source_of(node))

    def call(self, node: ast.Call) -> Any:
        attributes, root = [], node.func
        while isinstance(root, ast.Attribute):
            attributes.append(root.attr)
            root = root.value
        owner = self.visit(root)
        method = ".".join(reversed(attributes))
        function = f"{getattr(root, 'id', '')}.{method}".strip(".")
        arguments = [self.visit(argument) for argument in node.args]
        keywords: dict[str, Any] = {}
        for keyword in node.keywords:
            value = self.visit(keyword.value)
            if keyword.arg:
                keywords[keyword.arg] = value
            else:
                keywords |= value if isinstance(value, dict) else {UNKNOWN: UNKNOWN}
        return self.called(PythonCall(node, owner, method, function, arguments, keywords))

    def called(self, call: PythonCall) -> Any:
        """Returns the call's value, once a subclass has noted what it does."""
        return UNKNOWN


def _merged(first: Any, second: Any) -> Any:
    if not isinstance(first, dict):
        return UNKNOWN
    return first | (second if isinstance(second, dict) else {UNKNOWN: UNKNOWN})


def _is_huge(value: Any) -> bool:
    return isinstance(value, int) and value.bit_length() > 64


_VISITORS: dict[type, Any] = {
    ast.Constant: Evaluator.constant,
    ast.Name: Evaluator.name,
    ast.alias: Evaluator.alias,
    ast.arg: Evaluator.argument,
    ast.withitem: Evaluator.with_item,
    ast.Dict: Evaluator.dictionary,
    ast.Call: Evaluator.call,
    **dict.fromkeys([ast.Assign, ast.AnnAssign], Evaluator.assign),
    **dict.fromkeys([ast.JoinedStr, ast.BinOp], Evaluator.joined),
    **dict.fromkeys([ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda], Evaluator.function),
    **dict.fromkeys(
        [ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp], Evaluator.comprehension
    ),
}
