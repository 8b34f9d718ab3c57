"""The rule about a name that is spelt once in one way, and everywhere else in another."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise

from runthrough.check.analysis import PageAnalysis
from runthrough.check.rules.registry import Fault, rule
from runthrough.check.unknown_commands import NAMES_WRITTEN
from runthrough.check.vocabulary import vocabulary_of
from runthrough.programs.messages import code
from runthrough.spelling import one_typo_apart
from runthrough.syntax.syntax import Word

_WORD = re.compile(r"(?<![A-Za-z\d\\%])[a-z]{6,30}(?![A-Za-z\d])")
_DOUBLED_SUFFIX = re.compile(r"(\.(?:py|sh|ya?ml|jsonl?|txt|toml|gguf|onnx))\1$")
_MOST_WORDS = 2000


@rule("shell")
def misspelt_name(analysis: PageAnalysis) -> Iterator[Fault]:
    """A word in a command looks like a typo of a word that the page uses many times.

    It is reported only if it appears nowhere else on the page, or in the repository's code. This
    rule also reports a file name that ends in the same extension twice.

    Example:
          Start the transformer, and wait until the transformer is ready.

          ```bash
        - acme start speech-transfomer
        + acme start speech-transformer
          ```
    """
    words = [word for word in _words(analysis) if " " not in word.raw][:_MOST_WORDS]
    text = f"{analysis.code_text} {analysis.prose_text}".lower() if words else ""
    counts = Counter(re.findall(r"[a-z]{6,}", text))
    # A slip seldom touches the ends of a word, where two real words often differ.
    usual = defaultdict(list)
    for each in (each for each, count in counts.items() if count > 1):
        usual[each[:2], each[-1]].append(each)
    checkout = analysis.worlds[0].checkout if analysis.worlds else None
    for word in words:
        if (found := _DOUBLED_SUFFIX.search(word.raw)) and text.count(word.raw.lower()) == 1:
            message = f"this name ends in {code(found[1])} twice"
            yield Fault.at(word.part(*found.span()), message, fix="remove one", certain=False)
        for found in _WORD.finditer(word.raw):
            lone = found[0]
            alike = usual[lone[:2], lone[-1]][:50] if counts[lone] == 1 else ()
            meant = next((each for each in alike if _is_slip(lone, each)), None)
            if meant and not (checkout and vocabulary_of(checkout.repository).has(lone)):
                message = f"this has {code(lone)}, but the rest of the page has {code(meant)}"
                span, fix = word.part(*found.span()), f"write {code(meant)}"
                yield Fault.at(span, message, fix=fix, certain=False)


def _words(analysis: PageAnalysis) -> Iterator[Word]:
    for block, script in analysis.scripts:
        for command in script.commands if not block.directive("fails") else ():
            # What a command writes may have any name.
            pairs = pairwise(command.words)
            yield from (word for flag, word in pairs if not NAMES_WRITTEN.search(flag.raw))
            yield from (assignment.value for assignment in command.assignments)


def _is_slip(lone: str, usual: str) -> bool:
    """A letter is lost, added or out of place. One that is changed often makes another word."""
    return one_typo_apart(lone, usual) and (
        len(lone) != len(usual) or sorted(lone) == sorted(usual)
    )
