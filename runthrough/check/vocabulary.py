"""The words that a repository's code spells. One that it lacks can mean nothing to its programs."""

import re
from functools import cached_property, lru_cache

from runthrough.check.repository import Repository

_CODE = re.compile(
    r".+\.(?:pyi?|pyx|sh|bash|go|rs|c|cc|cpp|cu|h|hpp|js|ts|java|swift|proto|ya?ml|toml|cfg|ini|env"
    r"|tpl|tmpl|j2|cmake|mk|bzl|ps1|bat)|CMakeLists\.txt|.*(?:Make|Docker|Container)file.*"
)
_MOST_CHARACTERS = 60_000_000
_BATCH = 50  # files
_SEPARATORS = b"-_"


class Vocabulary:
    """Read on the first question, which most pages never ask."""

    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self._answers: dict[tuple[str, bool], bool] = {}
        self._texts: list[bytes] = []
        self._size = 0

    def has(self, word: str, exactly: bool = False) -> bool:
        """`max_size` and `MaxSize` pass for `--max-size`, unless it is asked for exactly."""
        if (word, exactly) not in self._answers:
            sought = word.encode(errors="replace")
            is_there = self._is_spelt(sought)
            if not (is_there or exactly):
                is_there = _squeezed(sought) in self._squeezed_code
            self._answers[word, exactly] = is_there
        return self._answers[word, exactly]

    def _is_spelt(self, sought: bytes) -> bool:
        """Reads on only until it is found. With too much to read, any word may be there."""
        if any(sought in text for text in self._texts):
            return True
        while self._unread and self._size < _MOST_CHARACTERS:
            batch = [self._unread.pop() for _ in range(min(_BATCH, len(self._unread)))]
            self._texts.append(b"\n".join(self.repository.bytes_of(path) or b"" for path in batch))
            self._size += len(self._texts[-1])
            if sought in self._texts[-1]:
                return True
        return bool(self._unread)

    @cached_property
    def _unread(self) -> list[str]:
        return self.repository.matching(_CODE)[::-1]

    @cached_property
    def _squeezed_code(self) -> bytes:
        return _squeezed(b"\n".join(self._texts))


def _squeezed(text: bytes) -> bytes:
    return text.lower().translate(None, _SEPARATORS)


vocabulary_of = lru_cache(maxsize=2)(Vocabulary)
