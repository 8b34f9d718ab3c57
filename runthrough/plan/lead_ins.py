"""The lead-ins: all the English that bears on what a block is.

A lead-in is the text just above a block. docs/reference/blocks.md lists these for authors.
"""

import re
from functools import lru_cache

from runthrough.pages.model import Block
from runthrough.spelling import words

MAX_CHARACTERS = 500  # of a paragraph's end

_MARKUP = re.compile(r"[*`\"\u201c\u201d]|</?\w+>|\]\([^()]*\)|\[|\((?=[^()]* )[^()]*\)")
_SENTENCE_END = re.compile(r"(?<=[.!?:])\s+(?=[A-Z])")
_CLAUSE_END = re.compile(r"[,;] | and | then ")

# A label, such as "You should see the following output:", has these words and no others.
_OUTPUT_WORDS = frozenset(
    words(
        """output outputs response responses result results reply print prints return returns show
        shows see get receive"""
    )
)
_FILLER_WORDS = frozenset(
    words(
        """a an and are as be below command e.g example expected following follows for here here's
        is it like look looks now of sample should similar something that the then this to typical
        which will would you you'll your"""
    )
)
_ORDERS = ("see", "get", "show", "print", "return")  # "Show the results:" is no label

_READER_SEES = r"\byou\S*(?: \w+){0,2} (?:see|get|receive)\b"
_ANNOUNCES = re.compile(
    r"\b(?:outputs?|responses?|responds?|results?|repl(?:y|ies)|answers?|print(?:s|ed)?|returns?"
    r"|shows?|displays?|gives?|yields?|produces?|says|expect(?:ed)?"
    rf"|(?:it|this|which) should look)\b|{_READER_SEES}"
)
_PROMISES = re.compile(r"\byou(?:'ll| will| should)\b")
_HEDGES = re.compile(r"\b(?:if|may|might|in case)\b")
_POINTS_BELOW = re.compile(r"\b(?:following|follows|below|like this)\b|:$")
_RUNS = re.compile(r"\b(?:run|execute|type)\b|\b(?:running|commands?|with|using)(?: this)?\W*$")
_WRITES = re.compile(
    r"\W*(?:now |next |first )?(?:add|append|change|copy|create|edit|insert|paste|put|replace|save"
    r"|send|set|update|write)\b"
)

FILE_NAME = r"(?:[\w.~-]*/)*(?:\w[\w.-]*\.[A-Za-z]\w*|\.[A-Za-z][\w.-]*\w|[A-Z][a-z]+file)"
_NAME = rf"(?!e\.g|i\.e)(?P<name>(?-i:{FILE_NAME}))(?![\w/(])"
_ORDER = (
    r"(?:^\W*|^\d+[.)] |, |\b(?:then|and|now|first|next|just|let's|(?:we|you)\S*(?: \w+){0,2}) )"
)
_A_FILE = (
    r"(?:(?:an?|the|your) )?(?:(?:\w+ ){0,3}(?:file|script|module),? )?(?:named |called |at )?"
)
_SAVES = re.compile(
    rf"{_ORDER}(?:create(?: a new)?|replace the contents? of"
    r"|(?:save|put|paste|write|copy|place) (?:\w+ ){0,5}?(?:as|in|into|to)"
    rf"|add (?:\w+ ){{0,5}}?to(?= a new | a file )(?: a new)?"
    rf"|add(?=.* with the following content)) {_A_FILE}{_NAME}",
    re.IGNORECASE,
)
_EDITS = re.compile(
    rf"{_ORDER}(?:add|append|change|edit|insert|modify|open|replace|update)\b", re.IGNORECASE
)
_MAY_NAME_FILE = re.compile(r"\.[A-Za-z]|[a-z]file")  # a quick test, which most sentences fail
_ANY_NAME = re.compile(rf"(?<!\S){_NAME}")
_TO_SETTINGS = re.compile(r"\b(?:to|in) your (?:\w+ )?(?:settings|config\w*|file|code|app\w*)\b")


def paragraphs_above(block: Block) -> list[list[str]]:
    """Returns the last few paragraphs since the block before, each as sentences without markup."""
    return [_sentences(prose.text) for prose in block.lead_in[-3:]]


@lru_cache(maxsize=8)
def last_paragraph(block: Block) -> list[str]:
    return _sentences(block.lead_in[-1].text) if block.lead_in else []


def _sentences(text: str) -> list[str]:
    plain = _MARKUP.sub("", text[-MAX_CHARACTERS:].replace("\u2019", "'"))
    return _SENTENCE_END.split(" ".join(plain.split()))


def is_output_label(text: str) -> bool:
    """Whether the text is only a label, such as "Output:" or "You should see:"."""
    said = re.findall(r"[^\W\d](?:[\w'.]*\w)?", text[:MAX_CHARACTERS].lower())
    return (
        not _OUTPUT_WORDS.isdisjoint(said)
        and said[0] not in _ORDERS
        and all(word in _OUTPUT_WORDS or word in _FILLER_WORDS for word in said)
    )


def promises_output(paragraphs: list[list[str]]) -> bool:
    """The last clause that speaks of output, or that tells the reader to write, decides.

    Before the last paragraph, a sentence counts only if it points below.
    """
    *earlier, last = paragraphs
    pointing = [each for paragraph in earlier for each in paragraph if _POINTS_BELOW.search(each)]
    for sentence in map(str.lower, reversed([*pointing, *last])):
        if is_output_label(sentence):
            return True
        for clause in reversed(_CLAUSE_END.split(sentence)):
            if _WRITES.match(clause):
                return False
            if _ANNOUNCES.search(clause):
                return bool(_PROMISES.search(clause)) or not _HEDGES.search(clause)
    return False


def says_reader_sees(sentences: list[str]) -> bool:
    """Whether the last clause is like "you may see this warning"."""
    clause = _last_clause(sentences)
    return bool(re.search(_READER_SEES, clause)) and not _RUNS.search(clause)


def _last_clause(sentences: list[str]) -> str:
    return _CLAUSE_END.split("".join(sentences[-1:]).lower())[-1]


def says_to_run(sentences: list[str]) -> bool:
    """Whether the last clause has a word such as "run" or "command", and none about output."""
    clause = _last_clause(sentences)
    return bool(_RUNS.search(clause)) and not _ANNOUNCES.search(clause)


def file_to_save(sentences: list[str]) -> str:
    """Returns the file in "Save this as `app.py`", "Create a `.env` file" or just "`app.py`:"."""
    for sentence in filter(_MAY_NAME_FILE.search, reversed(sentences)):
        if found := _SAVES.search(sentence) or re.fullmatch(rf"{_NAME}:?", sentence):
            return found["name"]
    return ""


def says_to_edit(sentences: list[str]) -> bool:
    return any(map(_EDITS.search, sentences[-1:]))


def files_to_edit(sentences: list[str]) -> list[str]:
    """Returns the files in "Add these lines to settings.py", or "In `app.py`, change the port"."""
    orders = filter(_EDITS.search, filter(_MAY_NAME_FILE.search, sentences))
    return [found["name"] for sentence in orders for found in _ANY_NAME.finditer(sentence)]


def says_to_edit_unnamed_file(sentences: list[str]) -> bool:
    """Whether the last sentence is like "Add this to your settings"."""
    return says_to_edit(sentences) and _TO_SETTINGS.search(sentences[-1]) is not None
