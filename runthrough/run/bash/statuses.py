"""Says what a bash command's status means, from the command's shape alone."""

import re
from collections.abc import Iterator
from enum import StrEnum, auto

from runthrough.syntax.syntax import Body, Chain, Command, Compound, Node

# The status of these commands is an answer, so before `&&` they are a condition.
_QUESTION = re.compile(
    r"(?:sudo )?(?:\S*/bin/)?"
    r"(?:test|\[\[?|which|type|hash|[ef]?grep|rg|pgrep|pidof|cmp|diff|id|getent|mountpoint|lsof|expr"
    r"|command -[vV]|kill -0|nc -\w*z\w*|jq -\w*e\w*|\S+ is-\w+|.* --(?:exit-code|is-[\w-]+)"
    r"|git (?:diff|show-ref|rev-parse|grep)\S*(?: .*)? (?:-q|--quiet)"
    r"|\"?\$\{?\w+\}?\"?$)(?: |$)"
)
_ASSIGNS = re.compile(r"\+\+|--|(?<![=!<>])=(?!=)")
_COMPARISONS = ("=", "==", "!=", "<", "<=", ">", ">=", ":")
_JUMPS = ("break", "continue", "return", "exit")


class Meaning(StrEnum):
    """This tells `runthrough_counts` in probes.sh which statuses of a command are failures."""

    ANY = auto()  # every status but 0
    ABOVE_ONE = auto()  # 1 is a normal result, as it is of `((n++))`
    JOB = auto()  # `wait` passes on the status of a job, which the page may have ended
    ANSWER = auto()  # it may pass on the answer of a condition inside it
    ATTEMPT = auto()  # a loop tries it again, so only the last try counts
    NONE = auto()  # the page tests the status, or other probes judge it


class Complaint(StrEnum):
    """This names an error that is a failure even where the page tests the command's status."""

    NOT_FOUND = auto()  # status 127, or 126 if it cannot be executed
    SYNTAX = auto()  # a status above 1, of `[` or `test`
    GAVE_UP = auto()  # the loop ended without a successful attempt
    NONE = auto()


class Statuses:
    """Each route has one, since it remembers the page's functions and its latest job."""

    def __init__(self) -> None:
        self._functions: dict[str, Meaning] = {}
        self._question_functions: set[str] = set()
        self._meaning_of_wait = Meaning.JOB

    def define(self, name: str, body: Node) -> None:
        self._functions[name] = self.meaning(body)
        if self.is_question(body):
            self._question_functions.add(name)
        else:
            self._question_functions.discard(name)

    def note_job(self, chain: Chain) -> None:
        self._meaning_of_wait = Meaning.ANSWER if self.may_end_on_answer([chain]) else Meaning.JOB

    def meaning(self, node: Node) -> Meaning:
        """Returns what the status means where the page does not test it."""
        if isinstance(node, Compound):
            inner = node.bodies
        elif node.words:
            return self._meaning_of_program(node)
        else:  # An assignment has the status of its last substitution.
            inner = [body for each in node.substitutions[-1:] for body in each.bodies]
        return Meaning.ANSWER if any(map(self.may_end_on_answer, inner)) else Meaning.ANY

    def meaning_before_pipe(self, node: Node) -> Meaning:
        """A filter may let nothing through."""
        is_filter = isinstance(node, Command) and node.name in ("grep", "egrep", "fgrep", "rg")
        return Meaning.ABOVE_ONE if is_filter else self.meaning(node)

    def _meaning_of_program(self, command: Command) -> Meaning:
        name, arguments = command.name, [word.literal or word.raw for word in command.words[1:]]
        if name in self._functions:
            return self._functions[name]
        if name == "wait":
            return self._meaning_of_wait
        if name == "let" or is_arithmetic(command):
            one_is_normal = _ASSIGNS.search(text_of(command)) is not None
        elif name == "expr":
            one_is_normal = set(arguments).isdisjoint(_COMPARISONS)
        elif name == "read":  # With -d '' it reads to the end of its input, and says so.
            one_is_normal = any(re.match(r"-[a-z]*d", each) for each in arguments)
        else:
            one_is_normal = False
        return Meaning.ABOVE_ONE if one_is_normal else Meaning.ANY

    def complaint(self, node: Node) -> Complaint:
        """A compound command and a function have none, because the probes inside them find it."""
        if isinstance(node, Compound) or not node.words or node.name in self._functions:
            return Complaint.NONE
        if hides_errors(node):
            return Complaint.NONE
        if node.name.startswith("[") or node.name == "test":
            return Complaint.SYNTAX
        is_answer = node.name == "wait" or "command -v" in text_of(node)  # These may return 127.
        return Complaint.NONE if is_answer else Complaint.NOT_FOUND

    def is_question(self, node: Node, count_silent: bool = True) -> bool:
        """A command whose errors are thrown away is also run only to learn whether it works."""
        if count_silent and hides_errors(node) and _discards(node, (">", "1>", "2>", "&>")):
            return True
        if isinstance(node, Command):
            is_function = node.name in self._question_functions
            return is_function or is_arithmetic(node) or bool(_QUESTION.match(text_of(node)))
        if node.keyword not in ("{", "(") or len(node.bodies[0]) != 1:
            return False
        return all(self.is_question(each.nodes[-1], count_silent) for each in node.bodies[0][0])

    def is_negative_assertion(self, chain: Chain) -> bool:
        """`! grep -q ERROR log` asserts something, while `! rm x` only ignores a failure."""
        pipeline, *others = chain
        is_question = self.is_question(pipeline.nodes[-1], count_silent=False)
        return pipeline.negated and is_question and not others

    def is_condition(self, chain: Chain, index: int) -> bool:
        """Tells whether a pipeline only decides if those after it in the chain are run."""
        later = [each.nodes[-1] for each in chain[index + 1 :]]
        if chain[index].negated:
            return True
        # With no action after it, as in `[ -f a ] && [ -f b ]`, a question is an assertion.
        acts = not all(self.is_question(node, count_silent=False) for node in later)
        return acts and self.is_question(chain[index].nodes[-1])

    def may_end_on_answer(self, body: Body) -> bool:
        """`for f in a b; do [ -f $f ] && cat $f; done` has status 1, although nothing failed."""
        chain = body[-1] if body else []
        return any(
            self.is_condition(chain, index)
            or leads_to_jump(chain, index)
            or self.meaning(chain[index].nodes[-1]) != Meaning.ANY
            for index in range(last_fallback(chain), len(chain))
        )


def last_fallback(chain: Chain) -> int:
    """Returns the index after the last `||`. The page handles the failure of all before it."""
    return max((n + 1 for n, each in enumerate(chain) if each.operator == "||"), default=0)


def leads_to_jump(chain: Chain, index: int) -> bool:
    return index + 1 < len(chain) and jump_of(chain[-1].nodes[-1]) is not None


def jump_of(node: Node) -> Command | None:
    """Returns the `break`, `continue`, `return` or `exit` that a command is, or a group ends in."""
    if isinstance(node, Command):
        return node if node.name in _JUMPS else None
    if node.keyword == "{" and node.bodies[0]:
        return jump_of(node.bodies[0][-1][-1].nodes[-1])
    return None


def commands_in(body: Body) -> Iterator[Command]:
    for node in (node for chain in body for pipeline in chain for node in pipeline.nodes):
        if isinstance(node, Command):
            yield node
        else:
            yield from (c for inner in node.conditions + node.bodies for c in commands_in(inner))


def is_arithmetic(command: Command) -> bool:
    return command.name.startswith("((")


def text_of(command: Command) -> str:
    return " ".join(word.raw for word in command.words)


def hides_errors(node: Node) -> bool:
    """Tells whether a command's errors are thrown away, or captured with its output."""
    command = node if isinstance(node, Command) else node.trailer
    if command is None:
        return False
    return "2>&1" in command.duplications or _discards(node, ("2>", "&>", ">&"))


def _discards(node: Node, operators: tuple[str, ...]) -> bool:
    command = node if isinstance(node, Command) else node.trailer
    return command is not None and any(
        operator.startswith(operators) and target.raw == "/dev/null"
        for operator, target in command.redirections
    )
