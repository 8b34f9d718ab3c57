"""Tokens to text as they come, holding back whatever the next token could still change."""

from collections.abc import Collection, Sequence

from specserve.models.tokenizer import Tokenizer

INCOMPLETE = "\ufffd"
CONTEXT_TOKENS = 4


class TextStream:
    def __init__(
        self,
        tokenizer: Tokenizer,
        prompt: list[int],
        stop: Sequence[str],
        shown_tokens: Collection[int] = (),
    ) -> None:
        """Special tokens have no text, except for `shown_tokens`."""
        self._tokenizer = tokenizer
        self._hidden = set(tokenizer.special_tokens.values()).difference(shown_tokens)
        self._stop = stop
        # Some tokenizers drop a leading space, so new tokens are decoded after a few old ones.
        context = prompt[-CONTEXT_TOKENS:]
        self._context = [] if self._decode(context).endswith(INCOMPLETE) else context
        self._undecoded: list[int] = []
        self._unsent = ""
        self._decoded_length = 0
        self.stopped = False

    def offset_of(self, token: int) -> int:
        """Returns the index of the character in which this token would start, if it came next."""
        before = b"".join(map(self._bytes, self._undecoded))
        first = self._bytes(token)[:1] or b" "  # A token with no text stands between characters.
        return self._decoded_length + len((before + first).decode(errors="replace")) - 1

    def add(self, token: int) -> None:
        self._undecoded.append(token)
        text = self._new_text()
        # A token can end a stop string and also start a character.
        found = [at for stop in self._stop if (at := (self._unsent + text).find(stop)) >= 0]
        if found:
            self._unsent, self._undecoded = (self._unsent + text)[: min(found)], []
            self.stopped = True
        elif text and not text.endswith(INCOMPLETE):
            self._unsent += text
            self._decoded_length += len(text)
            self._context, self._undecoded = self._undecoded, []

    def take(self, final: bool) -> str:
        """The text that is new, and certain, since the last call."""
        if final:
            self._unsent, self._undecoded = self._unsent + self._new_text(), []
        certain = len(self._unsent) if final else self._start_of_possible_stop()
        text, self._unsent = self._unsent[:certain], self._unsent[certain:]
        return text

    def _decode(self, tokens: list[int]) -> str:
        shown = [token for token in tokens if token not in self._hidden]
        return self._tokenizer.decode(shown, skip_special_tokens=False)

    def _bytes(self, token: int) -> bytes:
        return b"" if token in self._hidden else self._tokenizer.token_bytes(token)

    def _new_text(self) -> str:
        return self._decode(self._context + self._undecoded)[len(self._decode(self._context)) :]

    def _start_of_possible_stop(self) -> int:
        text = self._unsent
        starts = (
            at for at in range(len(text)) for stop in self._stop if stop.startswith(text[at:])
        )
        return next(starts, len(text))
