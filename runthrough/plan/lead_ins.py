"""The lead-ins that announce output or a command. `file_lead_ins.py` has those that name a file.

A lead-in is the text just above a block. docs/reference/blocks.md lists these for authors.
"""

import re
from functools import lru_cache

from runthrough.pages.model import Block
from runthrough.spelling import words

MAX_CHARACTERS = 500  # of a paragraph's end
MAX_PARAGRAPHS = 6

_MARKUP = re.compile(r"[*`\"\u201c\u201d]|</?\w+>|\]\([^()]*\)|\[|\((?=[^()]* )[^()]*\)")
_SENTENCE_END = re.compile(r"(?<=[.!?:])\s+(?=[A-Z])")
_CLAUSE_END = re.compile(r"[,;] | and | then ")

# A label, such as "You should see the following output:", has these words and no others.
_OUTPUT_WORDS = frozenset(
    words(
        """output outputs response responses result results reply print prints return returns show
        shows see get receive gives yields produces displays"""
    )
)
_FILLER_WORDS = frozenset(
    words(
        """a an and are as be below command e.g example expected following follows for here here's
        is it like look looks now of sample should similar something that the then this to typical
        terminal truncated which will would you you'll your"""
    )
)
# "Now show the results:" and "The following command prints the result:" lead to a command.
_LEADS_TO_COMMAND = re.compile(
    r"^(?:(?:and|now|then|to) )*(?:see|get|show|print|return)\b|following command|command below"
)

_READER_SEES = r"\byou\S*(?: \w+){0,2} (?:see|get|receive)\b"
_ANNOUNCES = re.compile(
    r"\b(?:outputs?|responses?|responds?|results?|repl(?:y|ies)|answers?|print(?:s|ed)?|returns?"
    r"|shows?|displays?|gives?|yields?|produces?|says?|appears?|expect(?:ed)?"
    rf"|(?:it|this|which) should look)\b|{_READER_SEES}"
)
_PROMISES = re.compile(r"\byou(?:'ll| will| should)\b")
_HEDGES = re.compile(r"\b(?:if|may|might|in case)\b")
_IF_IT_FAILS = re.compile(r"\bif\b[^,]*(?:wrong|fail|(?<!no )error|\bnot\b|n't)|\botherwise\b")
_POINTS_BELOW = re.compile(r"\b(?:following|follows|below|like this)\b|:$")
_RUNS = re.compile(
    r"\b(?:run|execute|type)\b|^(?:to )?(?:build|start|launch)\b"
    r"|\b(?:running|commands?|with|using)(?: this)?\W*$"
)
_BROWSER = re.compile(
    r"\bbrowser\b|\b(?:open|visit|(?:go|navigate) to)\b[^.]{0,40}(?:https?://|url)"
)
_A_FILE = re.compile(r"\b(?:files?|config\w*|manifest|template)\b|\w\.[a-z]{3,4}\b")
_WRITES = re.compile(
    r"\W*(?:now |next |first )?(?:add|append|change|copy|create|edit|insert|paste|put|replace|save"
    r"|send|set|update|write)\b"
)


def paragraphs_above(block: Block) -> list[list[str]]:
    """Returns the last few paragraphs since the block before, each as sentences without markup."""
    return [sentences_of(prose.text) for prose in block.lead_in[-MAX_PARAGRAPHS:]]


@lru_cache(maxsize=8)
def last_paragraph(block: Block) -> list[str]:
    return sentences_of(block.lead_in[-1].text) if block.lead_in else []


def sentences_of(text: str) -> list[str]:
    plain = _MARKUP.sub("", text[-MAX_CHARACTERS:].replace("\u2019", "'"))
    return _SENTENCE_END.split(" ".join(plain.split()))


def is_output_label(text: str) -> bool:
    """Whether the text is only a label, such as "Output:" or "You should see:"."""
    said = re.findall(r"[^\W\d](?:[\w'.]*\w)?", text[:MAX_CHARACTERS].lower())
    return (
        not _OUTPUT_WORDS.isdisjoint(said)
        and not _LEADS_TO_COMMAND.search(" ".join(said))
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
                is_sure = _PROMISES.search(clause) or not _HEDGES.search(clause)
                return bool(is_sure) and not _IF_IT_FAILS.search(sentence)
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


def speaks_of_file(sentences: list[str]) -> bool:
    """Whether the last sentence is like "This gives a configuration such as"."""
    return _A_FILE.search("".join(sentences[-1:]).lower()) is not None


def sends_to_browser(block: Block) -> bool:
    """Whether the lead-in is like "Open http://localhost:8000, and you will see:"."""
    return any(_BROWSER.search(prose.text[-MAX_CHARACTERS:].lower()) for prose in block.lead_in)
