"""`--update`: bringing shown output up to date, and keeping whatever of it still holds."""

import json
import re
import textwrap
from collections.abc import Collection, Iterator, Mapping, Sequence
from difflib import SequenceMatcher, get_close_matches
from typing import Any

from runthrough.errors import UsageError
from runthrough.pages import Block, Page, parse_page
from runthrough.pages.editing import block_changes, changed_text
from runthrough.pages.files import write_text
from runthrough.pages.formats import read_source
from runthrough.pages.model import Line
from runthrough.plan.routes import Walkthrough
from runthrough.plan.steps import Step
from runthrough.run.outputs.matching import (
    JSON_TOKEN,
    NUMBERED_ROWS,
    ROWS,
    WILDCARD,
    difference,
    is_json,
    json_difference,
    parse_json,
    parse_shown_json,
    same_kind,
    text_matches,
)

_WORD = re.compile(r"[^\W\d]+")
_COMMENT = re.compile(r"(?<!\S)# \w")
_FEW_WORDS = 3  # so short a block is no example, and may change altogether


def closest(shown: str, printed: list[str]) -> str:
    """Returns the first of the outputs that has most of the words shown."""
    return max(printed, key=lambda real: _share_kept(shown, real))


def why_keep(step: Step, text: str) -> str | None:
    """A person may have written the block as an example, and then its text must not be lost."""
    block, old = step.block, step.block.text
    if block.language == "output" or block.directive("output"):
        return None
    advice = "if it is this command's output, mark it with the `output` directive"
    if not text.replace(WILDCARD, "").strip():
        return f"it would lose all its text; {advice}"
    if step.varies or step.is_labelled_output:
        return None
    is_shorter = len(text.strip().splitlines()) < len(old.strip().splitlines())
    is_long = len(_WORD.findall(old)) > _FEW_WORDS
    if (is_shorter or is_long) and _share_kept(old, text) < 0.5:
        return f"it would lose most of its text; {advice}"
    return None


def loses_comment(old: str, new: str) -> bool:
    """Says whether output that has a comment in it would be replaced by output with none."""
    return _COMMENT.search(old) is not None and _COMMENT.search(new) is None


def _share_kept(old: str, new: str) -> float:
    """Compares the keys of JSON objects, and else the words. Numbers are expected to drift."""
    before, after = parse_shown_json(old), parse_shown_json(new)
    if isinstance(before, dict) and isinstance(after, dict):
        words, kept = set(before) - {WILDCARD}, set(after)
    else:
        words, kept = set(_WORD.findall(old)), set(_WORD.findall(new))
    return len(words & kept) / len(words) if words else 1.0


def refreshed(shown: str, real: str, varies: Collection[str]) -> str:
    """Returns the shown text brought up to date. Values that are marked as varying stay."""
    shown_json, real_json = parse_shown_json(shown), parse_json(real)
    if is_json(shown_json) and is_json(real_json):
        return _laid_out_as(shown, _merge_json(shown_json, real_json, varies))
    return _text_of(_merge_lines(shown.splitlines(), real.strip("\n").splitlines(), varies))


def with_real_values(shown: str, real: str, varies: Collection[str]) -> str:
    """`shown` matches the real output, and gets its values where it marks them as varying."""
    if difference(shown, real) is None:
        return shown
    if is_json(parse_shown_json(shown)) and is_json(parse_json(real)):
        return refreshed(shown, real, ())
    if WILDCARD not in (text := shown.replace("…", WILDCARD)):
        return _text_of(real.strip("\n").splitlines())
    if NUMBERED_ROWS in varies:
        tables = iter(ROWS.findall(real))
        text = ROWS.sub(lambda rows: next(tables, rows[0]).rstrip("\n") + "\n", text)
    lines, unread = [], real.splitlines()
    for line in text.splitlines():
        found = (n for n, each in enumerate(unread) if text_matches(line, each, varies))
        if line.strip() not in ("", WILDCARD) and (at := next(found, None)) is not None:
            line, unread = _merge_words(line, unread[at]), unread[at + 1 :]
        lines.append(line)
    keeps_wildcards = _text_of(lines).count(WILDCARD) >= text.count(WILDCARD)
    is_right = keeps_wildcards and difference(_text_of(lines), real, varies) is None
    return _text_of(lines) if is_right else shown


def can_rewrite(page: Page, block: Block, text: str) -> bool:
    """Refuses a block from an included file, and text that would end the block or be run."""
    changes = block_changes(page, block, text)
    if not (changes and block.closed):
        return False
    expected = [(text if each is block else each.text).split() for each in page.blocks]
    changed = parse_page(changed_text(page, changes), page.path)
    is_intact = [each.text.split() for each in changed.blocks] == expected
    return is_intact and _scripts(changed) == _scripts(page)


def _scripts(page: Page) -> list[list[str]]:
    return [[step.script for step in route.steps] for route in Walkthrough(page).systems]


def rows_in_transcript(block: Block, lines: Sequence[Line], text: str) -> dict[int, str]:
    """Returns the new text of each line of one command's output. The first takes it all."""
    written = next(row for number, row in block.lines if number == lines[0].number)
    margin = written.removesuffix(lines[0].text)
    shown = [line.number for line in lines if line.text.strip()]
    replaced = {line.number: "" for line in lines if line.number <= shown[-1]}
    return replaced | {lines[0].number: textwrap.indent(text, margin)}


def rewrite(page: Page, updates: Mapping[int, str]) -> None:
    """Replaces the blocks that open at the given lines. All else stays, byte for byte."""
    text, encoding = read_source(page.path)
    if text != page.text:
        raise UsageError(f"{page.path} changed during the run, so it was not updated")
    changes = {
        number: lines
        for block in page.blocks
        if block.line in updates
        for number, lines in block_changes(page, block, updates[block.line]).items()
    }
    try:
        write_text(page.path, changed_text(page, changes), encoding)
    except UnicodeEncodeError as error:
        raise UsageError(f"{page.path} was not updated: {error}") from error


def _text_of(lines: list[str]) -> str:
    return "".join(line.rstrip() + "\n" for line in lines)


def _laid_out_as(shown: str, value: Any) -> str:
    """Writes the value in the page's own layout, unless the number of its parts has changed."""
    pairs = zip(_scalars(parse_shown_json(shown)), _scalars(value), strict=False)

    def replaced(token: re.Match[str]) -> str:
        if token[0].strip('"') in (WILDCARD, "…") or token[0] in "{}[],:":
            return token[0]
        old, new = next(pairs, (None, None))
        is_same = old == new and same_kind(old, new)
        return token[0] if is_same else json.dumps(new, ensure_ascii=False)

    if parse_shown_json(text := JSON_TOKEN.sub(replaced, shown)) == value:
        return _text_of(text.splitlines())
    indent = re.search(r"\n([ \t]+)", shown)
    return json.dumps(value, indent=indent[1] if indent else None, ensure_ascii=False) + "\n"


def _scalars(value: Any) -> Iterator[Any]:
    if is_json(value):
        for item in value.items() if isinstance(value, dict) else value:
            yield from _scalars(list(item) if isinstance(item, tuple) else item)
    elif value != WILDCARD:
        yield value


def _merge_json(shown: Any, real: Any, varies: Collection[str]) -> Any:
    if json_difference(shown, real, varies) is None:
        return shown
    if isinstance(shown, dict) and isinstance(real, dict):
        merged = {}
        for key, value in shown.items():
            if key == WILDCARD or (key in varies and key in real and same_kind(value, real[key])):
                merged[key] = value
            elif key in real:
                merged[key] = _merge_json(value, real[key], varies)
        if len(merged) < len(shown):  # a key has gone, perhaps under a new name
            merged |= {key: value for key, value in real.items() if key not in merged}
        return merged
    if isinstance(shown, list) and isinstance(real, list):
        is_open = shown[-1:] == [WILDCARD]
        pairs = zip(shown[:-1] if is_open else shown, real, strict=False)
        items = [_merge_json(old, new, varies) for old, new in pairs]
        return items + ([WILDCARD] if is_open else real[len(items) :])
    return _merge_words(shown, real) if isinstance(shown, str) and isinstance(real, str) else real


def _merge_words(shown: str, real: str) -> str:
    """Updates a line, and leaves each wildcard over what it stood for."""
    if WILDCARD not in shown:
        return real
    old, new = shown.split(), re.findall(r"\s*\S+", real)
    matcher = SequenceMatcher(None, old, [word.strip() for word in new], autojunk=False)
    merged = ""
    for _, start, end, new_start, new_end in matcher.get_opcodes():
        olds, news = old[start:end], new[new_start:new_end]
        is_word_for_word = len(olds) == len(news)
        pairs = (
            zip(olds, news, strict=True) if is_word_for_word else [(" ".join(olds), "".join(news))]
        )
        for before, now in pairs:
            space = now.removesuffix(now.lstrip()) if now else " "
            merged += space + before if WILDCARD in before and text_matches(before, now) else now
    return merged if text_matches(merged, real) else real


def _merge_lines(shown: list[str], real: list[str], varies: Collection[str]) -> list[str]:
    """Returns the real lines, in the page's words where those match, and folded under its `...`."""
    merged: list[str] = []
    position = 0
    is_folded = False
    for line in shown:
        if line.strip() == WILDCARD:
            merged.append(line)
            is_folded = True
            continue
        rest = range(position, len(real))
        found = next((n for n in rest if text_matches(line, real[n], varies)), None)
        if found is not None:
            merged += [*([] if is_folded else real[position:found]), line]
            position, is_folded = found + 1, False
        elif is_folded and (close := get_close_matches(line, real[position:], n=1)):
            merged.append(_merge_words(line, close[0]))
            position, is_folded = real.index(close[0], position) + 1, False
        elif not is_folded and rest:
            redrafted = _merge_words(line, real[position])
            if get_close_matches(line, [real[position], redrafted]):
                merged.append(redrafted)
                position += 1
    return merged + ([] if is_folded else real[position:])
