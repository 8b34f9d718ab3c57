"""Puts a probe after each pipeline of a bash command. probes.sh defines what the probes call."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from enum import StrEnum
from itertools import pairwise

from runthrough.pages.model import Shell
from runthrough.run.bash.statuses import (
    Complaint,
    Meaning,
    Statuses,
    commands_in,
    hides_errors,
    is_arithmetic,
    jump_of,
    last_fallback,
    leads_to_jump,
    text_of,
)
from runthrough.run.probing import parse_for_probes
from runthrough.syntax.syntax import Body, Chain, Command, Compound, Node, Pipeline

READS_STATUS = re.compile(r"\$\{?(?:\?|PIPESTATUS)")

_LOOPS = ("for", "select", "while", "until")
_HERE_DOCUMENT = re.compile(r"(?<!<)<<(?!<)")
_EXPANSION_THAT_MAY_FAIL = re.compile(r"\$(?:\{(?!\w+\})|\(\(|\[)")
_STARTS_PYTHON = re.compile(r"(?:^|[/ ])(?:python[\d.]*|uv|\S+\.py)(?: |$)")
_WATCH_PYTHON = "PYTHONPATH=${PYTHONPATH:+$PYTHONPATH:}${RUNTHROUGH_STARTUP-} "
_NOTE_ANSWER = '; } && : "$_" || { runthrough_answered && :; } 2>/dev/null; }'


class _Tested(StrEnum):
    """This says how the page tests a status. The value tells the probes in a called function."""

    NO = ""
    AS_CONDITION = "RUNTHROUGH_TESTED=${RUNTHROUGH_TESTED:-condition} "
    WITH_FALLBACK = "RUNTHROUGH_TESTED=handled "


@dataclass(slots=True)
class _Loop:
    exit_tests: str  # the text of the conditions that can end it
    has_attempts: bool = False


@dataclass(frozen=True, slots=True)
class _Context:
    tested: _Tested = _Tested.NO
    in_subshell: bool = False
    errors_hidden: bool = False  # by a redirection of a command around this one
    loop: _Loop | None = None
    # bash 5.2 prints each substitution and reads it again. After a here-document it then loses the
    # next `;`, unless a redirection comes first.
    loses_semicolons: bool = False

    def with_test(self, tested: _Tested) -> "_Context":
        return self if self.tested is _Tested.WITH_FALLBACK else replace(self, tested=tested)


@dataclass(slots=True)
class BashProbes:
    """Each route has one, since it remembers what the page's earlier commands defined."""

    _statuses: Statuses = field(default_factory=Statuses)
    _sets_python_path: bool = False

    def added_to(self, text: str) -> str:
        """Returns the text with probes. Every command keeps its line. Raises CannotProbe."""
        commands = text.lstrip("\n")
        padding = len(text) - len(commands)
        script = parse_for_probes(commands, padding + 1, Shell.BASH)
        self._sets_python_path |= "PYTHONPATH" in text
        inserter = _Inserter(commands, self._statuses, self._sets_python_path)
        inserter.body([chain for each in script.statements for chain in each.tree], _Context())
        # When an expansion fails, bash abandons this whole group, and goes on with the next line.
        group = f'{{ {inserter.result()}\n{{ runthrough_finished "$_"; }} 2>/dev/null; }}\n'
        ending = f'{{ runthrough_ending {padding + 1} "$_"; }} 2>/dev/null\n'
        return "\n" * padding + group + ending


class _Inserter:
    """Walks the tree of one command, and collects the text to insert at each offset."""

    def __init__(self, text: str, statuses: Statuses, watches_python: bool) -> None:
        self._text, self._statuses, self._watches_python = text, statuses, watches_python
        self._insertions: dict[int, list[str]] = defaultdict(list)
        self._reads_pipe_status = "PIPESTATUS" in text  # which any probe changes

    def result(self) -> str:
        offsets = pairwise([*sorted({0, *self._insertions}), len(self._text)])
        return "".join("".join(self._insertions[a]) + self._text[a:b] for a, b in offsets)

    def _insert(self, offset: int, text: str) -> None:
        self._insertions[offset].append(text)

    # Lists

    def body(self, body: Body, context: _Context) -> None:
        for chain, following in zip(body, [*body[1:], None], strict=False):
            if chain[-1].operator == "&":
                self._job(chain, following, context)
            elif following and self._reads_status(following[0]):
                for pipeline in chain:
                    self._nodes(pipeline, context.with_test(_Tested.WITH_FALLBACK))
            else:
                self._chain(chain, context, is_last=following is None)

    def _reads_status(self, pipeline: Pipeline) -> bool:
        """Tells whether the pipeline looks at `$?` before any command of a body changes it."""
        node = pipeline.nodes[0]
        inner = [c for body in node.bodies for c in body] if isinstance(node, Compound) else []
        end = inner[0][0].start if inner else pipeline.end
        return READS_STATUS.search(self._text, pipeline.start, end) is not None

    def _chain(self, chain: Chain, context: _Context, is_last: bool) -> None:
        handled = last_fallback(chain)
        # After `a && break`, the commands that run next are the page's answer to a failure.
        goes_on = context.loop is not None or not is_last
        for index, pipeline in enumerate(chain):
            if index < handled:
                self._pipeline(pipeline, context.with_test(_Tested.WITH_FALLBACK))
            elif context.tested:
                self._pipeline(pipeline, context)
            elif self._statuses.is_negative_assertion(chain):
                self._nodes(pipeline, context.with_test(_Tested.AS_CONDITION))
                failing = f"runthrough_leaving 1 {pipeline.nodes[0].line} 2>/dev/null"
                self._insert(pipeline.end, f" || {{ {failing}; false; }}")
            elif (
                self._statuses.is_condition(chain, index)
                or (goes_on and leads_to_jump(chain, index))
                or _is_polled(pipeline, context.loop)
            ):
                self._condition(chain, index, context, is_last)
            else:
                self._pipeline(pipeline, context)

    def _condition(self, chain: Chain, index: int, context: _Context, is_last: bool) -> None:
        """The answer of a body's last condition may become the status of its loop or function."""
        pipeline, loop = chain[index], context.loop
        is_attempt = loop is not None and self._is_attempt(chain, index)
        if loop and is_attempt:
            loop.has_attempts = True
        if is_last:
            self._insert(pipeline.start, "{ { ")
        self._pipeline(pipeline, context.with_test(_Tested.AS_CONDITION), is_attempt)
        if is_last:
            self._insert(pipeline.end, _NOTE_ANSWER)

    def _is_attempt(self, chain: Chain, index: int) -> bool:
        """Tells whether a loop repeats the pipeline until it works, as in `curl URL && break`."""
        pipeline, jump = chain[index], jump_of(chain[-1].nodes[-1])
        is_question = self._statuses.is_question(pipeline.nodes[-1], count_silent=False)
        if jump is None or pipeline.negated or is_question:
            return False
        return jump.name == "break" or text_of(jump) in ("return", "return 0", "exit", "exit 0")

    def _job(self, chain: Chain, following: Chain | None, context: _Context) -> None:
        last, apart = chain[-1], replace(context, in_subshell=True, loop=None)
        is_named = following and "$!" in self._text[following[0].start : following[-1].end]
        # A subshell ends without asking after its jobs, so they have to report by themselves.
        reports_itself = len(chain) > 1 or (context.in_subshell and not is_named)
        if reports_itself or context.tested or last.negated:
            with self._watching_subshell([chain], apart):
                self._chain(chain, apart, is_last=True)
        else:  # `wait` tells only how the last command of the pipeline ended.
            for node in last.nodes[:-1]:
                self._pipeline(Pipeline(node.start, [node]), apart)
            self._node(last.nodes[-1], apart)
        self._statuses.note_job(chain)
        if not (context.tested or context.in_subshell):
            meaning = Meaning.NONE if reports_itself else self._statuses.meaning(last.nodes[-1])
            probe = f"runthrough_started {last.nodes[-1].line} {meaning}"
            self._insert(last.operator_start + 1, f" {{ {probe}; }} 2>/dev/null; ")

    # Pipelines

    def _pipeline(self, pipeline: Pipeline, context: _Context, is_attempt: bool = False) -> None:
        first = pipeline.nodes[0]
        is_alone = len(pipeline.nodes) == 1
        if (is_alone and _needs_no_probe(first)) or (context.tested and self._reads_pipe_status):
            self._nodes(pipeline, context)
            return
        self._insert(first.start, "{ " + self._before(pipeline, context) + "{ ")
        self._nodes(pipeline, context)
        meanings = [self._statuses.meaning_before_pipe(node) for node in pipeline.nodes[:-1]]
        meanings.append(self._statuses.meaning(pipeline.nodes[-1]))
        if is_attempt:
            meanings = [Meaning.ATTEMPT if each is Meaning.ANY else each for each in meanings]
            meanings[-1] = Meaning.ATTEMPT
        rules = [self._rule(n, m, context) for n, m in zip(pipeline.nodes, meanings, strict=True)]
        self._insert(pipeline.end, "; }" + _probe(rules, context))

    def _before(self, pipeline: Pipeline, context: _Context) -> str:
        """Returns a probe to put first, for a pipeline after which no probe may be reached."""
        first, line = pipeline.nodes[0], pipeline.nodes[0].line
        if isinstance(first, Compound):
            return ""
        leaves = re.fullmatch(r"(?:return|exit) ([1-9]\d*)", text_of(first))
        if leaves and not context.tested:
            return f"runthrough_leaving {leaves[1]} {line} 2>/dev/null; "
        may_be_abandoned = _EXPANSION_THAT_MAY_FAIL.search(self._text, first.start, first.end)
        if may_be_abandoned and not self._reads_pipe_status:
            return f'{{ runthrough_reached {line} "$_" && : "$_"; }} 2>/dev/null; '
        return ""

    def _rule(self, node: Node, meaning: Meaning, context: _Context) -> str:
        """Returns the argument that tells `runthrough_judge` how to judge one command."""
        if context.tested and meaning is not Meaning.ATTEMPT:
            meaning = Meaning.NONE
        complaint = Complaint.NONE if context.errors_hidden else self._statuses.complaint(node)
        # The page expects a missing program in `xdg-open a || open a`, and in a loop over programs.
        is_candidate = context.loop and isinstance(node, Command) and "$" in node.name
        is_expected = context.tested is _Tested.WITH_FALLBACK or is_candidate
        if is_expected and complaint is Complaint.NOT_FOUND:
            complaint = Complaint.NONE
        return f"{node.line}:{meaning}:{complaint}"

    def _nodes(self, pipeline: Pipeline, context: _Context) -> None:
        if len(pipeline.nodes) > 1:
            context = replace(context, in_subshell=True, loop=None)
        for node in pipeline.nodes:
            self._node(node, context)

    # Commands

    def _node(self, node: Node, context: _Context) -> None:
        if hides_errors(node):
            context = replace(context, errors_hidden=True)
        if isinstance(node, Command):
            self._command(node, context)
        elif node.keyword == "function" and node.header:
            inner = node.bodies[0][0][0].nodes[0]
            self._node(inner, _Context(loses_semicolons=context.loses_semicolons))
            self._statuses.define(node.header.name, inner)
        elif node.keyword != "coproc":
            self._compound(node, context)

    def _command(self, command: Command, context: _Context) -> None:
        if command.words and command.name != "[[" and not is_arithmetic(command):
            is_silent_test = context.tested and context.errors_hidden
            self._insert(command.start, _Tested.WITH_FALLBACK if is_silent_test else context.tested)
            if self._watches_python and _STARTS_PYTHON.search(text_of(command)):
                self._insert(command.words[0].start, _WATCH_PYTHON)
        self._substitutions(command, context)

    def _compound(self, node: Compound, context: _Context) -> None:
        inner = replace(context, in_subshell=True, loop=None) if node.keyword == "(" else context
        loop = _Loop(self._exit_tests(node)) if node.keyword in _LOOPS else None
        opening, place = self._insertions[node.start], len(self._insertions[node.start])
        for body in node.conditions:
            self.body(body, inner.with_test(_Tested.AS_CONDITION))
        for body in node.bodies:
            self.body(body, replace(inner, loop=loop or inner.loop))
        for command in filter(None, (node.header, node.trailer)):
            self._substitutions(command, context)
        if loop and loop.has_attempts:
            rule = f"{node.line}:{Meaning.NONE}:{Complaint.GAVE_UP}"
            opening.insert(place, "{ { ")
            self._insert(node.end, "; }" + _probe([rule], context))

    def _exit_tests(self, loop: Compound) -> str:
        """Returns the text of a loop's own conditions, and of the statements that can leave it."""
        chains = [chain for body in loop.conditions for chain in body]
        for chain in (chain for body in loop.bodies for chain in body):
            if any(c.name in ("break", "return", "exit") for c in commands_in([chain])):
                chains.append(chain)
        return " ".join(self._text[chain[0].start : chain[-1].end] for chain in chains)

    def _substitutions(self, command: Command, context: _Context) -> None:
        for node in command.substitutions:
            (body,) = node.bodies
            start, end = min(command.start, node.start), max(command.end, node.end)
            loses = context.loses_semicolons or bool(_HERE_DOCUMENT.search(self._text, start, end))
            inner = replace(context, in_subshell=True, loop=None, loses_semicolons=loses)
            ends_in_job = not body or body[-1][-1].operator == "&"
            with nullcontext() if ends_in_job else self._watching_subshell(body, inner):
                self.body(body, inner)

    @contextmanager
    def _watching_subshell(self, body: Body, context: _Context) -> Iterator[None]:
        """A failed expansion ends a subshell before any probe, so one is put outside it."""
        start, end = body[0][0].start, body[-1][-1].end
        is_needed = not context.tested and _EXPANSION_THAT_MAY_FAIL.search(self._text, start, end)
        if is_needed:
            self._insert(start, "{ ( ")
        yield
        if is_needed:
            meaning = Meaning.ANSWER if self._statuses.may_end_on_answer(body) else Meaning.ANY
            rule = f"{body[0][0].nodes[0].line}:{meaning}:{Complaint.NONE}"
            self._insert(end, " )" + _probe([rule], context))


def _probe(rules: list[str], context: _Context) -> str:
    """Returns the text that follows a pipeline. It keeps `$?` and `$_`, and closes a group."""
    return (
        f"{' 2>&2' if context.loses_semicolons else ''}; "
        f'{{ runthrough_judge {" ".join(rules)} "$_" || return 0; '
        'runthrough_restore "$_" && : "$_"; } 2>/dev/null; }'
    )


def _is_polled(pipeline: Pipeline, loop: _Loop | None) -> bool:
    """Tells whether this is `code=$(curl URL)`, in a loop that goes on until `$code` is right."""
    node = pipeline.nodes[0]
    if loop is None or not isinstance(node, Command) or node.words or not node.substitutions:
        return False
    return any(re.search(rf"\$\{{?{name}\b", loop.exit_tests) for name, _ in node.assignments)


def _needs_no_probe(node: Node) -> bool:
    if isinstance(node, Compound):  # The probes inside it are enough.
        return node.keyword != "(" and node.trailer is None
    is_bare = not (node.words or node.assignments or node.substitutions)
    return is_bare and [r.operator for r in node.redirections] == ["<"]  # `$(<file)` must be alone
