"""A step: a block, as one reader meets it."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from runthrough.pages.model import CONSOLE_LANGUAGES, PLAIN_LANGUAGES, Block, Line, Shell
from runthrough.plan.transcripts import transcript_of
from runthrough.plan.trees import tree_of
from runthrough.syntax.guessing import KnownPrograms, looks_like_output, may_be_command
from runthrough.syntax.syntax import Script, Statement

_ANNOUNCES_OUTPUT = re.compile(
    r"\b(?:output|respon[sd]|result|repl(?:y|ies)|answer|print|show|see|returns?|looks? like"
    r"|expect|you(?:'ll| will| should)? (?:get|receive)|gives|yields|produces|displays|says)",
    re.IGNORECASE,
)
# Words that can lead to nothing but output, whatever the fence's language.
_IS_OUTPUT = re.compile(
    r"(?:^|[.!] )\W*(?:(?:the |an? )?(?:(?:expected|example|sample|typical) )?"
    r"(?:output|response|result|reply)s?(?: (?:is|should|will|looks?)\b(?!.*\b(?:run|with)\b).*)?"
    r"|(?:you(?:'ll| will| should)(?: now| then)? (?:see|get|receive)"
    r"|(?:this|it|which|that|the command)(?: should| will)? (?:print|output|return|show)s?\b)"
    r"(?!.*\b(?:run|running|with|using|by)\b)[^.]*)\W*$",
    re.IGNORECASE,
)
_TO_WRITE = re.compile(
    r"(?:^|[.!,] |\b(?:then|and|now) )\W*(?:put|save|create|add|append|edit|paste|write|copy|send"
    r"|update|change|set|replace|insert)\b[^.]*(?:\.\w[^.]*)*\.?$",
    re.IGNORECASE,
)
_THEN_OUTPUT = re.compile(r"\b(?:output|response|prints|returns|you(?:'ll| \w+)? (?:see|get))\b")
# The last clause says what the reader sees. After "If you get this error:", only some readers do.
_READER_SEES = re.compile(
    r"\b(?:(?P<some>(?:if|should|in case) you|may|might)(?: \w+)?|you(?:'ll| will| should)?)"
    r" (?:see|get|receive|encounter|hit|run into|fail|result in)\b"
    r"(?:(?!\b(?:you|will|should|output is|run|using)\b)[^.,]|\.\w)*(?:\([^()]*\))?\W*$",
    re.IGNORECASE,
)
# Without a sentence's punctuation, `Access denied` has the shape of `Xcopy a b`.
_BARE_WORDS = re.compile(r"[A-Z][a-z]+(?: (?!\w+[.,:!]+(?: |$))\S+)+")
_DRAWN = ("mermaid", "math", "diff", "tree")
_FILE = r"(?P<name>\w[\w-]*(?:/\w[\w-]*)*(?:\.[\w-]+)*\.[A-Za-z]\w*|[A-Z][a-z]+file|\.env)"
_ABOUT_A_FILE = re.compile(
    rf"(?:`{_FILE}`|\b(?:file|config|configuration|settings))(?: \w+){{0,3}} (?:looks?|shown)\b",
    re.IGNORECASE,
)
_PRINTS_A_FILE = re.compile(
    r"(?:^|[;&|]) *(?:cat|type|more|head|tail|tee|jq|yq|Get-Content)\b(?! *(?:>|<<.*>))"
    r"|json\.tool|\bconfig\b(?![./\\])",
    re.IGNORECASE | re.MULTILINE,
)
_SAVED_AS = re.compile(
    r"(?:^|[.!,] |\b(?:then|and|now) )(?:(?:save|put|paste|write|copy) (?:this|it|the following)"
    r"(?: \w+){0,2} (?:as|in|into|to)|create)(?: an?| the)?(?: new)?(?: file)?(?: named| called)? "
    rf"`{_FILE}`[^.`]*\.?$",
    re.IGNORECASE,
)


class Kind(Enum):
    COMMANDS = auto()
    PYTHON = auto()
    FILE = auto()  # to be saved
    OUTPUT = auto()  # of the step before it
    TREE = auto()
    TEXT = auto()  # nothing is done with it


@dataclass(frozen=True, slots=True)
class Step:
    block: Block
    output: Block | None = None  # what the page says that it prints
    kind: Kind = Kind.COMMANDS
    after: Block | None = None  # what must have run for a comparison to mean anything
    shell: Shell | None = None  # into which the reader pastes it
    # In the shell that it was written for. Commands in a plain-text block are read, but not run.
    parsed: Script | None = None
    omitted: frozenset[Statement] = frozenset()  # those that belong to another alternative

    def __hash__(self) -> int:
        return id(self.block)

    @property
    def is_run(self) -> bool:
        return self.kind in (Kind.COMMANDS, Kind.PYTHON)

    @property
    def statements(self) -> list[Statement]:
        return [s for s in self.parsed.statements if s not in self.omitted] if self.parsed else []

    @property
    def lines(self) -> Sequence[Line]:
        """As written, less a transcript's prompts and output."""
        if not self.omitted and (self.kind is Kind.OUTPUT or not self.block.is_commands):
            return self.block.lines
        left_out = {line.span for statement in self.omitted for line in statement.lines}
        left_out |= {line.span for line in self._pasted_output}
        commands = transcript_of(self.block).commands
        return [line for line in commands if line.span not in left_out] if left_out else commands

    @property
    def output_within(self) -> Sequence[Line]:
        """What the block itself shows below its commands."""
        return transcript_of(self.block).output or self._pasted_output

    @property
    def _pasted_output(self) -> Sequence[Line]:
        """A `console` fence is a transcript even without prompts. A `bash` fence is not."""
        if not (self.parsed and self.parsed.statements and self.parsed.output):
            return ()
        if self.block.language not in CONSOLE_LANGUAGES or _has_prompts(self.block):
            return ()
        output, statements = self.parsed.output, self.parsed.statements
        is_below = statements[0].lines[0].number < output[0].number
        is_inside = not set(output).isdisjoint(line for each in statements for line in each.lines)
        return output if is_below and not is_inside and not _may_hold_command(output) else ()

    @property
    def saved_as(self) -> str | None:
        """The file that a directive, or words such as "save this as `app.py`", make of it."""
        if self.kind is Kind.FILE:
            return self.argument("file")
        found = _SAVED_AS.search(_lead_in(self.block))
        if found is None or self.kind in (Kind.OUTPUT, Kind.TREE):
            return None
        name = found["name"]
        if self.is_run:  # "Create `data.csv`:" may well lead to the commands that do so
            suffixes = (".py",) if self.block.is_python else (".sh", ".bat", ".cmd", ".ps1")
            return name if name.endswith(suffixes) and name not in self.block.text else None
        return None if self.parsed else name

    @property
    def why_passed_over(self) -> str:
        """For a block that is not run, saved or compared. Empty for any other."""
        if self.kind is not Kind.TEXT or self.saved_as:
            return ""
        if self.parsed:
            return "it looks like commands, but its fence names no shell"
        if self.block.is_commands:
            return "it holds no command, and nothing says that it is the output of the step before"
        if self.block.language in (*PLAIN_LANGUAGES, "json"):
            return "nothing says that it is a command's output, or a file to save"
        return f"`{self.block.language}` is not run, and nothing says to save it"

    @property
    def script(self) -> str:
        return "".join(line.text + "\n" for line in self.lines)

    @property
    def summary(self) -> str:
        if self.saved_as:
            return f"(save {self.saved_as})"
        if self.kind is Kind.TEXT:
            return f"({self.block.language or 'text'})"
        if not self.is_run:
            return "(the tree shown)" if self.kind is Kind.TREE else "(the output shown)"
        texts = [line.text.strip() for line in self.lines if line.text.strip()[:1] not in "#"]
        if self.kind is Kind.PYTHON:
            texts = [text for text in texts if not text.startswith(("import ", "from "))] or texts
        return re.sub(r"[\\^`]\n", "", "\n".join(texts)).partition("\n")[0]

    @property
    def varies(self) -> list[str]:
        names = (d.argument for d in self.block.directives if d.name == "varies")
        return " ".join(names).replace(",", " ").split()

    def argument(self, directive: str) -> str | None:
        """None if the block lacks the directive, and empty if it has it with no argument."""
        found = self.block.directive(directive)
        return found.argument if found else None

    def without(self, parts: Collection[object]) -> "Step | None":
        """None if this block, or each of its statements, is among the parts."""
        omitted = frozenset(s for s in self.statements if s in parts)
        if self.block in parts or (omitted and len(omitted) == len(self.statements)):
            return None
        return replace(self, omitted=self.omitted | omitted) if omitted else self


def classified(steps: Sequence[Step]) -> tuple[Step, ...]:
    """Gives each step its kind and its output, which depend on the steps around it."""
    done: list[Step] = []
    last_run = None
    for step in steps:
        block, kind = step.block, Kind.TEXT
        is_code = block.is_commands or block.is_python
        if is_printed := bool(last_run or block.lead_in) and _is_printed_text(block):
            step = replace(step, parsed=None)
        if block.directive("file"):
            kind = Kind.FILE
        elif done and done[-1].is_run and _is_output_in_code(done[-1].block, block):
            kind, done[-1] = Kind.OUTPUT, replace(done[-1], output=block)
            step = replace(step, parsed=None)
        elif is_code and not is_printed:
            kind, last_run = Kind.PYTHON if block.is_python else Kind.COMMANDS, block
        elif last_run and tree_of(block) and not block.directive("output"):
            kind = Kind.TREE
        elif done and done[-1].is_run and shows_output_of(done[-1].block, block):
            kind, done[-1] = Kind.OUTPUT, replace(done[-1], output=block)
        after = last_run if kind in (Kind.OUTPUT, Kind.TREE) else None
        done.append(Step(block, None, kind, after, step.shell, step.parsed, step.omitted))
    return tuple(done)


def shows_output_of(command: Block, block: Block) -> bool:
    """Whether `block`, which comes next after `command`, is its output and not some example."""
    if block.directive("output"):
        return True
    said = _said_of(command, block)
    if said is None or re.fullmatch(_FILE, block.title) or _only_some_see(said):
        return False
    is_file = _ABOUT_A_FILE.search(said) and not _PRINTS_A_FILE.search(command.text)
    if (is_file or _TO_WRITE.search(said)) and not _THEN_OUTPUT.search(said):
        return False
    is_plain = block.language in PLAIN_LANGUAGES or block.language.startswith("json")
    if not is_plain and not _is_printed_text(block):
        return block.language not in _DRAWN and _IS_OUTPUT.search(said) is not None
    return not said or _ANNOUNCES_OUTPUT.search(said) is not None


def is_called_output(command: Block, block: Block) -> bool:
    """Whether the words before the block can lead to nothing but the command's output."""
    return _IS_OUTPUT.search(_said_of(command, block) or "") is not None


def _is_output_in_code(command: Block, block: Block) -> bool:
    """Authors label output `console`, `bash` or `python`, for its colours."""
    if block.directive("output") or not (block.is_commands or block.is_python):
        return bool(block.directive("output")) and (block.is_commands or block.is_python)
    said, first = _said_of(command, block), block.text.strip().partition("\n")[0]
    is_typed = _has_prompts(block) or KnownPrograms().starts_command(first)
    if said is None or is_typed or first.startswith(("import ", "from ", "print(")):
        return False
    if _only_some_see(said):
        return False
    if _IS_OUTPUT.search(said):
        return True
    may_be = block.language in CONSOLE_LANGUAGES and (not said or _ANNOUNCES_OUTPUT.search(said))
    return bool(may_be) and looks_like_output(first)


def _is_printed_text(block: Block) -> bool:
    """Whether a shell's fence holds no command, and so is read like a `text` fence."""
    lines = [line for line in block.lines if line.text.strip()]
    if not (block.is_commands and lines and looks_like_output(first := lines[0].text.strip())):
        return False
    if _has_prompts(block) or any(KnownPrograms().starts_command(line.text) for line in lines):
        return False
    if _READER_SEES.search(_lead_in(block)):
        return True
    return not _BARE_WORDS.fullmatch(first) and not _may_hold_command(lines)


def _may_hold_command(lines: Sequence[Line]) -> bool:
    """A line that is indented below the first, as in a traceback, belongs to it."""
    margin = lines[0].text.removesuffix(lines[0].text.lstrip())
    return any(may_be_command(line.text.removeprefix(margin).rstrip()) for line in lines)


def _has_prompts(block: Block) -> bool:
    return transcript_of(block).commands != block.lines


def _only_some_see(said: str) -> bool:
    found = _READER_SEES.search(said)
    return bool(found and found["some"])


def _said_of(command: Block, block: Block) -> str | None:
    """The words that lead to the block. None if it starts on another subject than the command's."""
    words = [block.title, *(tab.label for tab in block.tabs if tab not in command.tabs)]
    words.append(_lead_in(block))
    if block.section is not command.section:
        title = re.sub(r"^[\d.]+ ", "", block.section.title)
        if not _IS_OUTPUT.search(title):
            return None
        words = (
            words if _ANNOUNCES_OUTPUT.search(words[-1]) or _TO_WRITE.search(words[-1]) else [title]
        )
    return ". ".join(filter(None, words))


def _lead_in(block: Block) -> str:
    return " ".join(block.lead_in[-1].text[-500:].split()) if block.lead_in else ""
