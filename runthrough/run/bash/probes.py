"""Puts a probe after each pipeline whose status the page does not test. driver.sh defines them."""

import re
from collections import defaultdict

from runthrough.run.bash.tree import Body, Chain, Node, Pipeline, parse

READS_STATUS = re.compile(r"\$\{?(?:\?|PIPESTATUS)")

# Their status is an answer, so before `&&` they are a condition.
_QUESTION = re.compile(
    r"(?:sudo )?(?:\S*/bin/)?"
    r"(?:test|\[|which|type|hash|[ef]?grep|rg|pgrep|pidof|cmp|diff|id|getent|mountpoint|lsof|expr"
    r"|command -[vV]|kill -0|nc -\w*z\w*|jq -\w*e\w*|\S+ is-\w+|.* --(?:exit-code|is-[\w-]+)"
    r"|git (?:diff|show-ref|rev-parse|grep)\S*(?: .*)? (?:-q|--quiet)"
    r"|\"?\$\{?\w+\}?\"?$)(?: |$)"
)
_HERE_DOCUMENT = re.compile(r"(?<!<)<<(?!<)")
_ASSIGNS = re.compile(r"\+\+|--|(?<![=!<>])=(?!=)")
# Functions that the command calls, and curl, see this.
_TESTED = "RUNTHROUGH_TESTED=1 "
_STARTS_PYTHON = re.compile(r"(?:^|[/ ])(?:python[\d.]*|uv|\S+\.py)(?: |$)")
_WATCH_PYTHON = "PYTHONPATH=${PYTHONPATH:+$PYTHONPATH:}${RUNTHROUGH_STARTUP-} "
_NOTE_ANSWER = '; } && : "$_" || { runthrough_answered && :; } 2>/dev/null; }'


class BashProbes:
    """One for each route, since it remembers the page's functions."""

    def __init__(self) -> None:
        self._function_kinds: dict[str, str] = {}
        self._questions: set[str] = set()  # functions that only ask something
        self._wait_kind = "w"  # `wait` passes on the status of the latest job
        self._sets_python_path = False
        self._loses_semicolons = False
        self._text = ""
        self._insertions: dict[int, list[str]] = {}

    def added_to(self, text: str) -> str:
        """Every command stays on its line. Raises NotUnderstood."""
        self._text, self._insertions = text, defaultdict(list)
        self._sets_python_path |= "PYTHONPATH" in text
        self._body(parse(text), is_tested=False, in_subshell=False)
        return "".join("".join(self._insertions.get(n, ())) + c for n, c in enumerate(text))

    def _body(self, body: Body, is_tested: bool, in_subshell: bool) -> None:
        for chain, following in zip(body, [*body[1:], None], strict=False):
            is_job = chain[-1].operator == "&"
            is_read = bool(following and not is_job and self._reads_status(following[0]))
            # A subshell ends without asking after its jobs, so they have to report by themselves.
            is_named = following and "$!" in self._text[following[0].start : following[-1].end]
            reports_itself = len(chain) > 1 or (in_subshell and not is_named)
            for index, pipeline in enumerate(chain):
                tested = is_tested or is_read or self._is_tested(chain, index)
                is_probed = not tested and (reports_itself or not is_job)
                # Its answer may become the status of the loop or the function around it.
                leaks = not is_tested and following is None and index > _last_or(chain)
                if tested and leaks:
                    self._insertions[pipeline.start].append("{ { ")
                if tested or is_probed:
                    self._pipeline(pipeline, tested, in_subshell, is_probed)
                else:  # a job, of which `wait` tells only how the last command ended
                    for node in pipeline.nodes:
                        alone = Pipeline(node.start, [node])
                        self._pipeline(alone, False, True, node is not pipeline.nodes[-1])
                if tested and leaks:
                    self._insertions[pipeline.end].append(_NOTE_ANSWER)
            if is_job:
                self._wait_kind = "c" if self._may_end_on_condition([chain]) else "w"
            if is_job and not (is_tested or in_subshell):
                last = chain[-1]
                kind = "p" if reports_itself else self._kind(last.nodes[-1])
                probe = f"runthrough_started {self._line(last)} {kind}"
                self._insertions[last.after].append(f" {{ {probe}; }} 2>/dev/null; ")

    def _pipeline(self, pipeline: Pipeline, tested: bool, in_subshell: bool, probed: bool) -> None:
        first, is_alone = pipeline.nodes[0], len(pipeline.nodes) == 1
        probed = probed and not (is_alone and _needs_no_probe(first))
        if probed:
            self._insertions[pipeline.start].append("{ { ")
            if leaves := re.fullmatch(r"(?:return|exit) ([1-9]\d*)", " ".join(first.words)):
                probe = f"runthrough_fail {leaves[1]} {self._line(pipeline)} 2>/dev/null; "
                self._insertions[pipeline.start].append(probe)
        for node in pipeline.nodes:
            if node.keyword == "function":
                self._define(node.words[0], node.bodies[0][0][0].nodes[0])
                continue
            if tested and node.words:
                self._insertions[node.start].append(_TESTED)
            if self._sets_python_path and _STARTS_PYTHON.search(" ".join(node.words)):
                self._insertions[node.words_start].append(_WATCH_PYTHON)
            apart = in_subshell or node.keyword == "(" or not is_alone or pipeline.operator == "&"
            for body in node.conditions:
                self._body(body, True, apart)
            for body in node.bodies:
                self._body(body, tested, apart)
            self._substitutions(node, tested)
        if probed:
            kinds = "".join(map(self._kind, pipeline.nodes))
            self._insertions[pipeline.end].append(
                f"; }}{' 2>&2' * self._loses_semicolons}; "
                f'{{ runthrough_judge {self._line(pipeline)} {kinds} "$_" || return 0; '
                'runthrough_restore "$_" && : "$_"; } 2>/dev/null; }'
            )

    def _substitutions(self, node: Node, is_tested: bool) -> None:
        """bash 5.2 prints each and reads it again. After a here-document it loses the next `;`,
        unless a redirection comes first."""
        outside = self._loses_semicolons
        self._loses_semicolons |= bool(_HERE_DOCUMENT.search(self._text, node.start, node.end))
        for body in node.substitutions:
            self._body(body, is_tested, True)
        self._loses_semicolons = outside

    def _define(self, name: str, node: Node) -> None:
        for body in node.conditions:
            self._body(body, is_tested=True, in_subshell=False)
        for body in node.bodies:
            self._body(body, is_tested=False, in_subshell=node.keyword == "(")
        self._function_kinds[name] = self._kind(node)
        (self._questions.add if self._asks(node) else self._questions.discard)(name)

    def _line(self, pipeline: Pipeline) -> int:
        return self._text.count("\n", 0, pipeline.start) + 1

    def _reads_status(self, pipeline: Pipeline) -> bool:
        node = pipeline.nodes[0]
        inner = [chain for body in node.bodies for chain in body]
        end = inner[0][0].start if inner else pipeline.end
        return READS_STATUS.search(self._text, pipeline.start, end) is not None

    def _is_tested(self, chain: Chain, index: int) -> bool:
        pipeline, later = chain[index], chain[index + 1 :]
        if pipeline.is_negated or any(each.operator == "||" for each in chain[index:]):
            return True
        # With no action after it, as in `[ -f a ] && [ -f b ]`, a question is an assertion.
        acts = any(not self._asks(each.nodes[-1], silently=False) for each in later)
        return acts and self._asks(pipeline.nodes[-1])

    def _asks(self, node: Node, silently: bool = True) -> bool:
        """A command whose errors are thrown away is run only to learn whether it works."""
        discarded = [each for each in node.redirections if each.endswith("/dev/null")]
        if silently and discarded and any(r.startswith(("2>", "&>")) for r in node.redirections):
            return True
        if node.keyword in ("[[", "((") or _QUESTION.match(" ".join(node.words)):
            return True
        if node.keyword in ("{", "("):
            (body,) = node.bodies
            return len(body) == 1 and all(self._asks(p.nodes[-1], silently) for p in body[0])
        return not self._questions.isdisjoint(node.words[:1])

    def _kind(self, node: Node) -> str:
        """A letter for `runthrough_counts` in driver.sh, which says what its status means."""
        name = "".join(node.words[:1])
        if name == "wait":
            return self._wait_kind
        if name == "read":  # with -d '' it reads to the end, and says so
            to_the_end = any(re.match(r"-[a-z]*d", word) for word in node.words)
            return "n" if to_the_end or _only_pauses(node) else "a"
        if name == "let" or node.keyword == "((":
            return "n" if _ASSIGNS.search(self._text, node.start, node.end) else "a"
        if name:
            return self._function_kinds.get(name, "a")
        inner = node.bodies or node.substitutions[-1:]
        return "c" if any(map(self._may_end_on_condition, inner)) else "a"

    def _may_end_on_condition(self, body: Body) -> bool:
        """`for f in a b; do [ -f $f ] && cat $f; done` has status 1, though nothing failed."""
        if not body:
            return False
        chain = body[-1]
        return any(
            self._is_tested(chain, index) or self._kind(chain[index].nodes[-1]) != "a"
            for index in range(_last_or(chain) + 1, len(chain))
        )


def _last_or(chain: Chain) -> int:
    return max((n for n, each in enumerate(chain) if each.operator == "||"), default=-1)


def _only_pauses(read: Node) -> bool:
    """`read -p "Press Enter"` keeps no answer, so the lack of one is no failure."""
    options = " ".join("text" if word[0] in "'\"" else word for word in read.words[1:])
    is_bare = re.fullmatch(r"(?:(?:-[ers]*[npt] ?\S+|-[ers]+) ?)*", options)
    return bool(is_bare) and not read.redirections


def _needs_no_probe(node: Node) -> bool:
    if not node.keyword:  # `$(<file)` works only by itself
        is_read = len(node.redirections) == 1 and re.match("<[^<]", node.redirections[0])
        return bool(is_read and not node.words and not node.substitutions)
    return bool(node.bodies) and node.keyword != "(" and not node.redirections
