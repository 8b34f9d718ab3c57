"""The tree of a script that bash has accepted: its lists, pipelines and compound commands.

The lexer in `syntax/` reads what an author meant, and mends as it goes. This reads what bash will
do, and gives up on anything else.
"""

import re
from dataclasses import dataclass, field

_BLANKS = re.compile(r"(?:[ \t]|\\\n)*(?:#[^\n]*)?")
_KEYWORD = re.compile(r"(?:[a-z]+|[{}!]|\[\[|\]\])(?![^\s;&|()<>])|;;&?|;&|\(\(|[()]")
_CLOSERS = ("then", "elif", "else", "fi", "do", "done", "esac", "}", ")", ";;", ";&", ";;&")
_FUNCTION = re.compile(r"function[ \t]+([^\s(){]+)(?:[ \t]*\([ \t]*\))?|([\w:.-]+)[ \t]*\([ \t]*\)")
_REDIRECTION = re.compile(r"&>>?|(?:\d*|\{\w+\})(?:<<<|<<-?|[<>]&|>>|>\||<>|[<>](?!\())")
_PLAIN = re.compile(r"""[^\s;&|()<>'"`$\\]+|\\.|'[^']*'|\$'(?:\\.|[^'\\])*'""", re.DOTALL)
_ASSIGNMENT = re.compile(r"\w+(?:\[.*?\])?\+?=")


class NotUnderstood(Exception):
    pass


@dataclass(eq=False)
class Node:
    """A simple or a compound command."""

    start: int
    end: int = 0
    keyword: str = ""  # that opens it; none for a simple command
    words: list[str] = field(default_factory=list)  # after any assignments; a function's name
    words_start: int = 0
    redirections: list[str] = field(default_factory=list)
    conditions: list["Body"] = field(default_factory=list)
    bodies: list["Body"] = field(default_factory=list)
    substitutions: list["Body"] = field(default_factory=list)


@dataclass(eq=False)
class Pipeline:
    start: int
    nodes: list[Node]
    is_negated: bool = False
    operator: str = ""  # that follows it
    after: int = 0  # the end of that operator

    @property
    def end(self) -> int:
        return self.nodes[-1].end


Chain = list[Pipeline]  # joined by `&&` and `||`
Body = list[Chain]


def parse(text: str) -> Body:
    parser = _Parser(text)
    body = parser.body()
    if parser.at < len(text):
        raise NotUnderstood
    return body


class _Parser:
    def __init__(self, text: str, at: int = 0) -> None:
        self.text, self.at = text, at
        self.here_documents: list[str] = []  # a pattern for the last line of each

    def body(self) -> Body:
        chains: Body = []
        while self.skip_lines() < len(self.text) and self.keyword() not in _CLOSERS:
            chains.append([self.pipeline()])
            while chains[-1][-1].operator in ("&&", "||"):
                self.skip_lines()
                chains[-1].append(self.pipeline())
        return chains

    def pipeline(self) -> Pipeline:
        pipeline = Pipeline(self.at, [])
        while prefix := self.take(r"(?:!|time(?: +-p)?)(?=[ \t])"):
            pipeline.is_negated |= prefix == "!"
        pipeline.nodes.append(self.command())
        while self.take(r"\|(?!\|)&?"):
            self.skip_lines()
            pipeline.nodes.append(self.command())
        pipeline.operator, pipeline.after = self.take(r"&&|\|\||&|;(?![;&])"), self.at
        return pipeline

    def command(self) -> Node:
        keyword, node = self.keyword(), Node(self.at)
        if function := _FUNCTION.match(self.text, self.at):
            self.at = function.end()
            node.keyword, node.words = "function", [function[1] or function[2]]
            node.bodies = [[[Pipeline(self.skip_lines(), [self.command()])]]]
            node.end = node.bodies[0][0][0].end
            return node
        if keyword in ("{", "(", "((", "[[", "if", "while", "until", "for", "select", "case"):
            node.keyword = keyword
            self.at += len(keyword)
            self.compound(node)
            node.end = self.at
        while self.redirection(node) or (not node.keyword and self.argument(node)):
            node.end = self.at
        if not node.end or keyword == "coproc":
            raise NotUnderstood
        return node

    def compound(self, node: Node) -> None:
        match node.keyword:
            case "{" | "(":
                node.bodies.append(self.body())
                self.expect("}", ")")
            case "((":
                self.balanced(node, "(", ")")
                self.expect(")")
            case "[[":
                while self.keyword() != "]]":
                    if not (self.take(r"[&|()<>\n]") or self.word(node)):
                        raise NotUnderstood
                self.expect("]]")
            case "if":
                closer = "elif"
                while closer != "fi":
                    if closer == "elif":
                        node.conditions.append(self.body())
                        self.expect("then")
                    node.bodies.append(self.body())
                    closer = self.expect("elif", "else", "fi")
            case "case":
                self.cases(node)
            case _:
                self.loop(node)

    def loop(self, node: Node) -> None:
        if node.keyword in ("while", "until"):
            node.conditions.append(self.body())
        elif self.take(r"\("):
            self.balanced(node, "(", ")")
        elif self.word(node) and self.keyword() != "do":
            while self.word(node):
                pass
        self.take(";")
        self.expect("do")
        node.bodies.append(self.body())
        self.expect("done")

    def cases(self, node: Node) -> None:
        self.word(node)
        self.expect("in")
        while self.skip_lines() and self.keyword() != "esac":
            while self.take(r"[(|]") or self.word(node):
                pass
            self.expect(")")
            node.bodies.append(self.body())
            self.take(";;&?|;&")
        self.expect("esac")

    def argument(self, node: Node) -> bool:
        word = self.word(node)
        if word and (node.words or not _ASSIGNMENT.match(word)):
            node.words_start = node.words_start if node.words else self.at - len(word)
            node.words.append(word)
        return bool(word)

    def redirection(self, node: Node) -> bool:
        if operator := self.take(_REDIRECTION.pattern):
            target = self.word(node)
            node.redirections.append(operator + target)
            if operator.lstrip("0123456789") in ("<<", "<<-"):
                marker = re.escape(re.sub(r"""['"\\]""", "", target))
                self.here_documents.append("\t*" * operator.endswith("-") + marker)
        return bool(operator)

    def word(self, node: Node) -> str:
        start = self.skip_blanks()
        while True:
            if plain := _PLAIN.match(self.text, self.at):
                self.at = plain.end()
            elif self.text.startswith(("<(", ">("), self.at):
                self.substitution(node)
            elif self.text.startswith("(", self.at) and self.text[self.at - 1] in "=?*+@!":
                self.at += 1  # an array, or a pattern
                self.balanced(node, "(", ")")
            elif not self.expansion(node):
                return self.text[start : self.at]

    def expansion(self, node: Node) -> bool:
        """Passes over a double quote or an expansion, if one starts here."""
        ahead = self.text[self.at : self.at + 3]
        if ahead == "$((" or ahead[:2] == "${":
            self.at += 2
            self.balanced(node, ahead[1], ")" if ahead[1] == "(" else "}")
        elif ahead[:2] == "$(":
            self.substitution(node)
        elif ahead[:1] == "`":
            start, self.at = self.at + 1, self.at + 1
            self.balanced(node, "", "`")
            if "\\" not in self.text[start : self.at]:  # else bash reads it twice
                node.substitutions.append(_Parser(self.text[: self.at - 1], start).body())
        elif ahead[:1] in ('"', "$"):
            self.at += 1
            if ahead[0] == '"':
                self.balanced(node, "", '"')
        else:
            return False
        return True

    def substitution(self, node: Node) -> None:
        inner = _Parser(self.text, self.at + 2)
        node.substitutions.append(inner.body())
        inner.expect(")")
        self.at = inner.at

    def balanced(self, node: Node, opener: str, closer: str) -> None:
        """Passes on to just after the closer."""
        depth = 1
        while depth:
            if self.at >= len(self.text):
                raise NotUnderstood
            character = self.text[self.at]
            if character in (opener, closer):
                depth += 1 if character == opener else -1
                self.at += 1
            elif character == "'" and opener and (quoted := _PLAIN.match(self.text, self.at)):
                self.at = quoted.end()
            elif closer == "`" or not self.expansion(node):
                self.at += 2 if character == "\\" else 1

    def skip_blanks(self) -> int:
        blanks = _BLANKS.match(self.text, self.at)
        self.at = blanks.end() if blanks else self.at
        return self.at

    def skip_lines(self) -> int:
        while self.text.startswith("\n", self.skip_blanks()):
            self.at += 1
            while self.here_documents:
                last = re.compile(rf"^{self.here_documents.pop(0)}$", re.MULTILINE)
                if (found := last.search(self.text, self.at)) is None:
                    raise NotUnderstood
                self.at = found.end() + bool(self.here_documents)
        return self.at

    def keyword(self) -> str:
        found = _KEYWORD.match(self.text, self.skip_blanks())
        return found[0] if found else ""

    def take(self, pattern: str) -> str:
        found = re.compile(pattern).match(self.text, self.skip_blanks())
        self.at = found.end() if found else self.at
        return found[0] if found else ""

    def expect(self, *keywords: str) -> str:
        self.skip_lines()
        if (keyword := self.keyword()) not in keywords:
            raise NotUnderstood
        self.at += len(keyword)
        return keyword
