"""The words that a repository's code spells. One that it lacks can mean nothing to its programs."""

import re
from functools import cached_property, lru_cache

from runthrough.simulation.repository import Repository

_CODE = re.compile(
    r".+\.(?:pyi?|pyx|sh|bash|go|rs|c|cc|cpp|cu|h|hpp|js|ts|java|swift|proto|ya?ml|toml|cfg|ini|env"
    r"|tpl|tmpl|j2|cmake|mk|bzl|ps1|bat)|CMakeLists\.txt|.*(?:Make|Docker|Container)file.*"
)
_MOST_CHARACTERS = 60_000_000
_SEPARATORS = b"-_"


class Vocabulary:
    """Read on the first question, which most pages never ask."""

    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self._answers: dict[tuple[str, bool], bool] = {}

    def has(self, word: str, exactly: bool = False) -> bool:
        """`max_size` and `MaxSize` pass for `--max-size`, unless it is asked for exactly."""
        if (word, exactly) not in self._answers:
            sought = word.encode(errors="replace")
            is_there = self._code is None or sought in self._code
            if not (is_there or exactly):
                is_there = _squeezed(sought) in self._squeezed_code
            self._answers[word, exactly] = is_there
        return self._answers[word, exactly]

    @cached_property
    def _code(self) -> bytes | None:
        """None if there is too much to read, so that any word may be in it."""
        texts, size = [], 0
        for path in self.repository.matching(_CODE):
            texts.append(self.repository.bytes_of(path) or b"")
            if (size := size + len(texts[-1])) > _MOST_CHARACTERS:
                return None
        return b"\n".join(texts)

    @cached_property
    def _squeezed_code(self) -> bytes:
        return _squeezed(self._code or b"")


def _squeezed(text: bytes) -> bytes:
    return text.lower().translate(None, _SEPARATORS)


vocabulary_of = lru_cache(maxsize=2)(Vocabulary)
