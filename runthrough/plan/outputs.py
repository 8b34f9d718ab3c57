"""Pairs the blocks that show output, or a folder tree, with the steps that lead to them."""

from collections.abc import Iterable
from functools import lru_cache

from msgspec.structs import replace

from runthrough.pages.model import PLAIN_LANGUAGES, Block
from runthrough.plan import lead_ins, python_code
from runthrough.plan.steps import Kind, Step
from runthrough.plan.trees import tree_of

# These are as often a file's text as a command's output, so the page must announce them.
_DATA_LANGUAGES = ("csv", "html", "http", "toml", "tsv", "xml", "yaml", "yml")


def with_outputs(steps: Iterable[Step]) -> tuple[Step, ...]:
    """A block shows the output of the one before it. A hidden block between them does not count."""
    done: list[Step] = []
    last_run: Block | None = None
    latest: dict[bool, int] = {}  # the index of the latest hidden step, and of the latest shown
    for step in steps:
        block = step.block
        index = latest.get(block.is_hidden)
        if last_run and _is_tree(step):
            step = Step(block, Kind.TREE, shell=step.shell, after=last_run)
        elif index is not None and _shows_output_of(done[index], step):
            done[index] = replace(done[index], output=block)
            step = Step(
                block,
                Kind.OUTPUT,
                shell=step.shell,
                after=done[index].block,
                is_labelled_output=step.is_labelled_output,
            )
        elif step.is_run:
            last_run = block
        latest[block.is_hidden] = len(done)
        done.append(step)
    return tuple(done)


def _is_tree(step: Step) -> bool:
    is_free = step.kind is Kind.TEXT and not step.block.directive("output")
    return is_free and tree_of(step.block) is not None


@lru_cache(maxsize=1024)  # Each route asks again.
def _shows_output_of(command: Step, step: Step) -> bool:
    block = step.block
    if not command.is_run or step.file:
        return False
    if block.directive("output"):
        return True
    if not (step.is_labelled_output or _seems_to_be_output(command, step)):
        return False
    return _follows_directly(command.block, block) and not _is_seen_in_browser(command, block)


def _seems_to_be_output(command: Step, step: Step) -> bool:
    """Judges a block that has no label, by its language and the text above it."""
    block = step.block
    if command.kind is Kind.DOCTEST:
        return False
    if step.kind is Kind.PYTHON:
        said = [] if block.is_cell else lead_ins.paragraphs_above(block)
        return bool(said) and lead_ins.promises_output(said) and python_code.is_literal(block.text)
    if step.kind is not Kind.TEXT:
        # What `git --version` prints starts like a command, but its fence differs from theirs.
        is_guessed = step.kind is Kind.COMMANDS and not block.is_commands
        return is_guessed and bool(command.block.language) and not block.lead_in
    is_plain = block.language in PLAIN_LANGUAGES or block.language.startswith("json")
    is_plain = is_plain or (block.is_commands and bool(block.first_code))
    if not (is_plain or block.language in _DATA_LANGUAGES):
        return False
    said = lead_ins.paragraphs_above(block) or _new_labels(command.block, block)
    if not said:
        return is_plain
    if not is_plain and lead_ins.speaks_of_file(said[-1]):
        return False
    return lead_ins.promises_output(said) or _is_under_output_heading(block)


def _is_seen_in_browser(command: Step, block: Block) -> bool:
    """A server's log may itself say to open a browser, and a request prints what one shows."""
    is_log = "://" in block.text and not block.language.startswith("json")
    is_request = "curl " in command.script
    return not (block.is_cell or is_log or is_request) and lead_ins.sends_to_browser(block)


def _follows_directly(command: Block, block: Block) -> bool:
    return block.section is command.section or _is_under_output_heading(block)


def _is_under_output_heading(block: Block) -> bool:
    return lead_ins.is_output_label(block.section.title)


def _new_labels(command: Block, block: Block) -> list[list[str]]:
    labels = [*(tab.label for tab in block.tabs if tab not in command.tabs), block.title]
    return [[label] for label in labels if label]
