"""`--update`: bringing shown output up to date, and keeping whatever of it still holds."""

import json
import re
from collections.abc import Collection, Mapping
from difflib import SequenceMatcher, get_close_matches
from typing import Any

from runthrough.errors import UsageError
from runthrough.pages import Block, Page, parse_page
from runthrough.pages.editing import block_changes, changed_text
from runthrough.pages.files import write_text
from runthrough.pages.formats import read_source
from runthrough.running.outputs import (
    WILDCARD,
    is_json,
    json_difference,
    parse_json,
    same_kind,
    text_matches,
)


def refreshed(shown: str, real: str, varies: Collection[str]) -> str:
    shown_json, real_json = parse_json(shown), parse_json(real)
    if is_json(shown_json) and is_json(real_json):
        indent = re.search(r"\n([ \t]+)", shown)
        merged = _merge_json(shown_json, real_json, varies)
        return json.dumps(merged, indent=indent[1] if indent else None, ensure_ascii=False) + "\n"
    lines = _merge_lines(shown.splitlines(), real.strip("\n").splitlines(), varies)
    return "".join(line.rstrip() + "\n" for line in lines)


def can_rewrite(page: Page, block: Block, text: str) -> bool:
    """Not a block that comes from an included file, and not with a line that would end it."""
    changes = block_changes(page, block, text)
    if not (changes and block.closed):
        return False
    expected = [(text if each is block else each.text).split() for each in page.blocks]
    changed = parse_page(changed_text(page, changes), page.path)
    return [each.text.split() for each in changed.blocks] == expected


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
    """A line that has drifted, with each wildcard still over what it stood for."""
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
    """The real lines, in the page's words where those still match, and folded under its `...`."""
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
