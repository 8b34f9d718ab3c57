"""Decides what each block is. What the page states comes before what it implies.

The order is the block's directive; then its language, title and prompts; then its lead-in.
`outputs.py` then pairs blocks that are left as TEXT with the commands whose output they show.
"""

import keyword
import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import PurePosixPath

from runthrough.pages.model import (
    CONSOLE_LANGUAGES,
    DOCTEST_LANGUAGES,
    PLAIN_LANGUAGES,
    TEXT_LANGUAGES,
    Block,
    Page,
)
from runthrough.pages.prompts import split_prompt
from runthrough.plan import lead_ins, python_code, saved_files
from runthrough.plan.file_lead_ins import Intent, intent_of_lead_in
from runthrough.plan.saved_files import NamedFile
from runthrough.plan.steps import DIAGRAM_LANGUAGES, Kind, Step
from runthrough.plan.transcripts import PYTHON_PROMPT, Exchange, examples_of, transcript_of
from runthrough.syntax.guessing import (
    KnownPrograms,
    looks_like_output,
    may_be_command,
    program_name,
)

_FILE_DIRECTIVES = {"file": Kind.FILE, "append": Kind.APPEND, "patch": Kind.PATCH}
_COMMAND_SHAPE = re.compile(r"\./\S+|(?:[a-z]|[.~]?/\w)[\w./-]*(?: +[^\s=:({]\S*)*(?<![:;{,)])")
_SYNOPSIS = re.compile(r" \[(?:-{1,2}[a-z]|(?i:options|flags|args)\b)")
_PACKAGE = re.compile(r"""(?<![^\s"'])[a-z][\w-]*""")
# `Access denied` has the same shape as `Xcopy a b`.
_WORDS_OR_COMMAND = re.compile(r"[A-Z][a-z]+(?: (?!\w+[.,:!]+(?: |$))\S+)+")


def steps_of(page: Page, known: KnownPrograms) -> list[Step]:
    """Returns a step for each block, without a shell or an output, as those vary by route."""
    following = dict(pairwise(block for block in page.blocks if not block.is_hidden))
    previous = {second: first for first, second in following.items()}
    steps: list[Step] = []
    for block in page.blocks:
        step = (
            _by_directive(block)
            or _by_prompts(block)
            or _as_cell(block)
            or _by_output_label(block, previous.get(block))
            or _as_file(block, saved_files.named_file(block, page, steps))
            or _by_language(block, known, steps)
        )
        if _is_example_with_output(step, following.get(block), page):
            step = _as_code(block)
        steps.append(step)
    return steps


def _by_directive(block: Block) -> Step | None:
    for directive in block.directives:
        if directive.name in _FILE_DIRECTIVES:
            return Step(block, _FILE_DIRECTIVES[directive.name], file=directive.argument)
        if directive.name == "output":
            return _labelled_output(block)
        if directive.name == "run-as":
            return _by_prompts(block) or _as_code(block)
    return None


def _by_prompts(block: Block) -> Step | None:
    if block.language in DOCTEST_LANGUAGES or _has_python_prompts(block):
        examples = examples_of(block)
        if examples:
            return Step(block, Kind.DOCTEST, examples)
        return passed_over(block, "it has no `>>>` prompt", "run-as python")
    if block.is_commands and transcript_of(block).has_prompts:
        return _as_code(block)
    return None


def _has_python_prompts(block: Block) -> bool:
    """Chat programs prompt with `>>>` too, so outside a Python fence what follows must be code."""
    if block.is_python:
        has_prompt = any(PYTHON_PROMPT.match(line.text) for line in block.lines)
        return has_prompt and not python_code.is_program(block.text)  # It may be in a docstring.
    if not (block.is_commands or block.language in TEXT_LANGUAGES):
        return False
    if not block.first_code.startswith((">>> ", "Python 3.")):
        return False
    typed = ("\n".join(line.text for line in each.command) for each in examples_of(block))
    return any(python_code.statements_in(code) and not code.isalpha() for code in typed)


def _as_cell(block: Block) -> Step | None:
    return _as_code(block) if block.is_cell and (block.is_commands or block.is_python) else None


def _by_output_label(block: Block, previous: Block | None) -> Step | None:
    """The label may be a title, a tab, the last sentence above, or a heading with no text."""
    labels = [block.title, *lead_ins.last_paragraph(block)[-1:]]
    if previous is not None:
        labels += [tab.label for tab in block.tabs if tab not in previous.tabs]
        opens_section = block.section is not previous.section and not block.lead_in
        # A section called "Results" may well open with the command that prints them.
        if opens_section and not KnownPrograms().starts_command(block.first_code):
            labels.append(block.section.title)
    is_labelled = block.language == "output" or any(map(lead_ins.is_output_label, labels))
    if not is_labelled or block.language in DIAGRAM_LANGUAGES:
        return None
    if block.language == "diff" and not (previous and "diff" in previous.text):
        return None  # It shows how a file has changed.
    if block.is_python and python_code.is_program(block.text):
        return None
    if block.is_commands and previous is None:
        return None
    return _labelled_output(block)


def _is_example_with_output(step: Step, following: Block | None, page: Page) -> bool:
    """Whether the page shows what a Python file prints, and has no step that uses the file."""
    block = step.block
    if step.kind is not Kind.FILE or not block.is_python or following is None:
        return False
    if block.directive("file") or block.first_code.startswith("%%"):
        return False
    module = PurePosixPath(step.file).stem
    return _by_output_label(following, block) is not None and not any(
        module in other.text for other in page.blocks if other not in (block, following)
    )


def _labelled_output(block: Block) -> Step:
    reason = "it is labelled as output, but not of a block that is run"
    return Step(
        block, Kind.TEXT, is_labelled_output=True, why_passed_over=reason, remedy="skip REASON"
    )


def _as_file(block: Block, named: NamedFile | None) -> Step | None:
    if named is None:
        return None
    if named.kind is Kind.TEXT:
        reason = f"it shows a change to {f'`{named.name}`' if named.name else 'a file'}"
        verb = "patch" if saved_files.has_ellipsis(block) else "append"
        return passed_over(block, reason, f"{verb} {named.name or 'PATH'}", named.name)
    if not saved_files.stays_in_folder(named.name):
        reason = f"`{named.name}` is outside the current folder"
        return passed_over(block, reason, f"file {named.name}", named.name)
    return Step(block, named.kind, (Exchange(named.lines),), file=named.name)


def _by_language(block: Block, known: KnownPrograms, earlier: Sequence[Step]) -> Step:
    if block.is_python:
        if python_code.is_fragment(block.text):
            return passed_over(block, "it is only a fragment of Python", "patch PATH")
        return _as_code(block)
    if block.is_commands:
        if block.language in CONSOLE_LANGUAGES and _has_only_root_prompts(block, known):
            return passed_over(block, "it has only comments, or root's `#` prompts", "skip REASON")
        if _holds_no_command(block, known):
            reason = "it holds no command, and nothing says that it is a command's output"
            return passed_over(block, reason, "output")
        return _as_code(block)
    if block.language in PLAIN_LANGUAGES:
        return _without_language(block, known, earlier)
    if block.language in DIAGRAM_LANGUAGES:
        return passed_over(block, "it is a diagram", "")
    if block.language == "diff":
        return passed_over(block, "nothing says which file it changes", "patch PATH")
    if block.language.startswith("json"):
        reason = "nothing says that it is a command's output, or a file to save"
    else:
        reason = f"`{block.language}` is not run, and nothing says to save it"
    return passed_over(block, reason, "file PATH")


def _as_code(block: Block) -> Step:
    if block.is_python:
        return Step(block, Kind.PYTHON)
    return Step(block, Kind.COMMANDS, transcript_of(block).exchanges)


def _has_only_root_prompts(block: Block, known: KnownPrograms) -> bool:
    """Root's prompt cannot be told from a comment for sure, so what follows it is never run."""
    if block.directives:
        return False
    typed = [line.text[2:] for line in block.lines if line.text.startswith("# ")]
    are_commands = len(typed) > 1 and all(map(known.starts_command, typed))
    has_plain_command = any(known.starts_command(line.text) for line in block.lines)
    return not block.first_code or (are_commands and not has_plain_command)


def _holds_no_command(block: Block, known: KnownPrograms) -> bool:
    """Authors put logs in `bash` fences for the colours. A block that may be either is run."""
    if not block.first_code:
        return False
    texts = [line.text.rstrip() for line in block.lines if line.text.strip()]
    first = texts[0].lstrip()
    if not looks_like_output(first) or any(map(known.starts_command, texts)):
        return False
    margin = texts[0].removesuffix(first)  # A line that is indented further belongs to the first.
    like_commands = sum(may_be_command(text.removeprefix(margin)) for text in texts)
    is_unclear = _WORDS_OR_COMMAND.fullmatch(first) or like_commands * 4 >= len(texts)
    return not is_unclear or lead_ins.says_reader_sees(lead_ins.last_paragraph(block))


def _without_language(block: Block, known: KnownPrograms, earlier: Sequence[Step]) -> Step:
    """A block with no language at all is run if it starts with a command. A `text` fence is not."""
    if starts_with_command(block, known):
        if _SYNOPSIS.search(block.first_code):
            return passed_over(block, "it shows how a command is written", "skip REASON")
        if block.language or transcript_of(block).has_prompts:
            reason = "it looks like commands, but its fence names no shell"
            return passed_over(block, reason, "run-as bash")
        return _as_code(block)
    first = block.first_code
    if first.startswith(("import ", "from ")):
        reason = "it looks like Python, but it names no language"
        return passed_over(block, reason, "run-as python")
    reason = "nothing says that it is a command, a command's output, or a file to save"
    if _COMMAND_SHAPE.fullmatch(first[:500]) and not keyword.iskeyword(first.split()[0]):
        if not block.language and block.lead_in and _is_meant_to_run(block, known, earlier):
            return _as_code(block)
        if " " in first or first.startswith("./"):
            return passed_over(block, reason, "run-as bash")
    follows_command = bool(earlier) and earlier[-1].is_run
    return passed_over(block, reason, "output" if follows_command else "file PATH")


def _is_meant_to_run(block: Block, known: KnownPrograms, earlier: Sequence[Step]) -> bool:
    """Judges a block that has a command's shape, but does not start with a well-known command."""
    program, *arguments = block.first_code.split()
    if lead_ins.says_to_run(lead_ins.last_paragraph(block)):
        is_command = arguments or program.startswith("./") or known.starts_command(program)
        return bool(is_command) or _is_own_program(program, earlier)
    if lead_ins.promises_output(lead_ins.paragraphs_above(block)):
        return False
    return intent_of_lead_in(block) is not Intent.ADD and _is_own_program(program, earlier)


def _is_own_program(program: str, earlier: Sequence[Step]) -> bool:
    """Whether the page has run the program, or installed a package that it is named after."""
    names: set[str] = set()
    for line in (line for step in earlier if step.kind is Kind.COMMANDS for line in step.lines):
        names.update(line.text.split()[:1])
        names.update(_PACKAGE.findall(line.text.partition(" install ")[2]))
    return program in names or program.partition("-")[0] in names


def starts_with_command(block: Block, known: KnownPrograms) -> bool:
    """Whether plain text starts with a known program and its arguments, or with a script."""
    words = split_prompt(block.first_code)[1].split()
    if not words or re.match(r"[A-Z_\d]*+[a-z]\w*+=|tree\b", words[0]):
        return False
    if words[0].startswith("./") or words[0] == ".":
        has_command = any(known.starts_command(line.text) for line in block.lines)
        return has_command or re.search(r"\.sh\b| -|/activate$", block.first_code) is not None
    is_assignment = "=" in words[0] and program_name(words[0]) not in known.programs
    return (len(words) > 1 or is_assignment) and known.starts_command(words[0])


def passed_over(block: Block, reason: str, remedy: str, file: str = "") -> Step:
    return Step(block, Kind.TEXT, file=file, why_passed_over=reason, remedy=remedy)
