"""Keeps a reply within a grammar, by forbidding the tokens that would leave it.

The target's logits are masked before each draw, as they would be with no draft, so a guess that
breaks the grammar is simply never the token drawn. llguidance is imported on first use.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from specserve.errors import RequestError
from specserve.models.tokenizer import Tokenizer

if TYPE_CHECKING:
    from llguidance import LLMatcher


class Vocabulary:
    """A tokenizer as llguidance needs it. No grammar allows a `hidden` token."""

    bos_token_id = None

    def __init__(self, tokenizer: Tokenizer, size: int, hidden: Collection[int]) -> None:
        from llguidance import LLTokenizer, TokenizerWrapper

        self._tokenizer = tokenizer
        self._hidden = hidden
        # One token more stands for the end, since a model may have any number of end tokens.
        self.tokens = [*map(tokenizer.token_bytes, range(size)), b"<end>"]
        self.eos_token_id = self.size = size
        self.special_token_ids = [token for token in (*hidden, size) if token <= size]
        self.inner = LLTokenizer(TokenizerWrapper(self))

    def __call__(self, text: bytes) -> list[int]:
        """The tokens of text that a grammar dictates. They must spell exactly that text."""
        encode = partial(self._tokenizer.encode, add_special_tokens=False)
        # After a line break, since some tokenizers put a space at the start of a text.
        for lead in ("", "\n"):
            tokens = encode(lead + text.decode())[len(encode(lead)) :]
            if b"".join(self.tokens[each] for each in tokens if each not in self._hidden) == text:
                return tokens
        return self.inner.greedy_tokenize(text.decode())


@dataclass(frozen=True)
class Grammar:
    """Compiled for one request. A reply must fit one of the alternatives."""

    field: str  # Where it came from, to blame.
    size: int
    alternatives: Sequence["LLMatcher"]
    # Compiled again, since copies share their limits, and no guess may use up the reply's.
    for_guesses: Sequence["LLMatcher"]


def compile_grammar(vocabulary: Vocabulary, sources: Sequence[str], field: str) -> Grammar:
    from llguidance import LLMatcher

    own, for_guesses = (
        [LLMatcher(vocabulary.inner, source, log_level=0) for source in sources] for _ in range(2)
    )
    grammar = Grammar(field, vocabulary.size, own, for_guesses)
    if error := Constraint(grammar, ()).error:
        raise error
    return grammar


class Constraint:
    """Where one reply stands in its grammar."""

    def __init__(self, grammar: Grammar, end_tokens: Collection[int]) -> None:
        self._grammar = grammar
        self._end_tokens = [token for token in end_tokens if token < grammar.size]
        self._matchers = [matcher.deep_copy() for matcher in grammar.alternatives]
        self._for_guesses = [matcher.deep_copy() for matcher in grammar.for_guesses]
        self.error: RequestError | None = None
        self._look_ahead()

    def advance(self, token: int) -> None:
        self._matchers = _after(self._matchers, [token])
        self._for_guesses = _after(self._for_guesses, [token])
        self._look_ahead()

    def mask(self, logits: Tensor) -> Tensor:
        return logits.masked_fill(self._forbidden.to(logits.device), -torch.inf)

    def forbidden_after(self, guesses: list[int]) -> Tensor:
        """For a drafter: the tokens that cannot come next, if its guesses are accepted."""
        if not guesses:
            return self._forbidden
        matchers = _after([matcher.deep_copy() for matcher in self._for_guesses], guesses)
        return self._as_forbidden(self._allowed(matchers))

    def _look_ahead(self) -> None:
        allowed = self._allowed(self._matchers)
        self._forbidden = self._as_forbidden(allowed)
        self.finished = not allowed[:-1].any()
        problems = [matcher.get_error() for matcher in self._matchers if matcher.is_error()]
        if problems or not allowed.any():
            reason = problems[0].partition("\n")[0] if problems else "no token can come next"
            field = self._grammar.field
            message = f"{field} has a schema that cannot be followed ({reason[:200]})"
            self.error = RequestError(f"{message}; send a simpler one", field)

    def _allowed(self, matchers: list["LLMatcher"]) -> Tensor:
        """For each token, and last for the end."""
        allowed = np.zeros(self._grammar.size + 1, bool)
        for matcher in matchers:
            bits = np.frombuffer(matcher.compute_bitmask(), np.uint8)
            allowed |= np.unpackbits(bits, count=len(allowed), bitorder="little").view(bool)
        return torch.from_numpy(allowed)

    def _as_forbidden(self, allowed: Tensor) -> Tensor:
        forbidden = ~allowed[:-1]
        forbidden[self._end_tokens] = ~allowed[-1]
        return forbidden


def _after(matchers: list["LLMatcher"], tokens: list[int]) -> list["LLMatcher"]:
    """Moves them on, and drops those that the tokens do not fit. One that broke is kept."""
    return [
        matcher
        for matcher in matchers
        if matcher.try_consume_tokens(tokens) == len(tokens) or matcher.is_error()
    ]
