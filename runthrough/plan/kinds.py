"""Decides what each block is. What the page states comes before what it implies.

The order is the block's directive; then its language, title and prompts; then its lead-in.
`outputs.py` then pairs blocks that are left as TEXT with the commands whose output they show.
"""

import ast
import keyword
import re
import warnings
from collections.abc import Iterator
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
from runthrough.plan import lead_ins, saved_files
from runthrough.plan.saved_files import NamedFile
from runthrough.plan.steps import DIAGRAM_LANGUAGES, Kind, Step
from runthrough.plan.transcripts import Exchange, examples_of, transcript_of
from runthrough.syntax.guessing import (
    KnownPrograms,
    looks_like_output,
    may_be_command,
    program_name,
)

_FILE_DIRECTIVES = {"file": Kind.FILE, "append": Kind.APPEND, "patch": Kind.PATCH}
_COMMAND_SHAPE = re.compile(r"\./\S+|(?:[a-z]|[.~]?/\w)[\w./-]*(?: +[^\s=:({]\S*)+(?<![:;{,)])")
# `Access denied` has the same shape as `Xcopy a b`.
_WORDS_OR_COMMAND = re.compile(r"[A-Z][a-z]+(?: (?!\w+[.,:!]+(?: |$))\S+)+")


def steps_of(page: Page, known: KnownPrograms) -> Iterator[Step]:
    """Yields a step for each block. None has a shell or an output yet, as those vary by route."""
    following = dict(pairwise(block for block in page.blocks if not block.is_hidden))
    previous = {second: first for first, second in following.items()}
    files: set[str] = set()
    for block in page.blocks:
        step = (
            _by_directive(block)
            or _by_prompts(block)
            or _as_cell(block)
            or _by_output_label(block, previous.get(block))
            or _as_file(block, saved_files.named_by_block(block, files))
            or _as_file(block, saved_files.named_by_lead_in(block, following.get(block)))
            or _by_language(block, known)
        )
        if _is_example_with_output(step, following.get(block), page):
            step = _as_code(block)
        files.add(step.file)
        yield step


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
    first = block.first_code
    if not first.startswith(">>> "):
        return False
    if block.is_python:
        return True
    if not (block.is_commands or block.language in TEXT_LANGUAGES):
        return False
    code = "\n".join(line.text for line in examples_of(block)[0].command)
    return bool(_statements_in(code)) and not code.isalpha()


def _statements_in(code: str) -> list[ast.stmt]:
    """Returns none if the text is not Python."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []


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
    if not is_labelled or block.language in ("diff", *DIAGRAM_LANGUAGES):
        return None
    if (block.is_python and _is_program(block)) or (block.is_commands and previous is None):
        return None
    return _labelled_output(block)


def _is_program(block: Block) -> bool:
    """Printed values, such as `[1, 2]` or `total: 3`, are valid Python too."""
    statements = _statements_in(block.text)
    does_something = any(not isinstance(each, ast.Expr | ast.AnnAssign) for each in statements)
    return does_something or block.first_code.startswith("print(")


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
    reason = "it is labelled as output, but the block before it is not run"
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


def _by_language(block: Block, known: KnownPrograms) -> Step:
    if block.is_python:
        return _as_code(block)
    if block.is_commands:
        if block.language in CONSOLE_LANGUAGES and not (block.first_code or block.directives):
            return passed_over(block, "it has only comments, or root's `#` prompts", "skip REASON")
        if _holds_no_command(block, known):
            reason = "it holds no command, and nothing says that it is a command's output"
            return passed_over(block, reason, "output")
        return _as_code(block)
    if block.language in PLAIN_LANGUAGES:
        return _without_language(block, known)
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


def _without_language(block: Block, known: KnownPrograms) -> Step:
    """A block with no language at all is run if it starts with a command. A `text` fence is not."""
    if starts_with_command(block, known):
        if block.language or transcript_of(block).has_prompts:
            reason = "it looks like commands, but its fence names no shell"
            return passed_over(block, reason, "run-as bash")
        return _as_code(block)
    first = block.first_code
    is_command = _COMMAND_SHAPE.fullmatch(first[:500]) and not keyword.iskeyword(first.split()[0])
    if is_command and not block.language and lead_ins.says_to_run(lead_ins.last_paragraph(block)):
        return _as_code(block)
    if first.startswith(("import ", "from ")):
        reason = "it looks like Python, but it names no language"
        return passed_over(block, reason, "run-as python")
    reason = "nothing says that it is a command, a command's output, or a file to save"
    return passed_over(block, reason, "run-as bash" if is_command else "output")


def starts_with_command(block: Block, known: KnownPrograms) -> bool:
    """Whether plain text starts with a known program and its arguments, or with a script."""
    words = split_prompt(block.first_code)[1].split()
    if not words or re.match(r"[A-Z_\d]*+[a-z]\w*+=|tree\b", words[0]):
        return False
    if words[0].startswith("./"):
        return re.search(r"\.sh\b| -", block.first_code) is not None
    is_assignment = "=" in words[0] and program_name(words[0]) not in known.programs
    return (len(words) > 1 or is_assignment) and known.starts_command(words[0])


def passed_over(block: Block, reason: str, remedy: str, file: str = "") -> Step:
    return Step(block, Kind.TEXT, file=file, why_passed_over=reason, remedy=remedy)
