"""Tokens to text as they come, holding back whatever the next token could still change."""

from bisect import bisect_left
from collections.abc import Collection, Sequence

from specserve.decoding.settings import Thinking
from specserve.decoding.thinking import ThoughtReader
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
        thinking: Thinking = Thinking.OVER,
    ) -> None:
        """Special tokens have no text, except for `shown_tokens`. Only an answer can stop."""
        self._tokenizer = tokenizer
        self._hidden = set(tokenizer.special_tokens.values()).difference(shown_tokens)
        self._stop = stop
        # Some tokenizers drop a leading space, so new tokens are decoded after a few old ones.
        context = prompt[-CONTEXT_TOKENS:]
        self._context = [] if self._decode(context).endswith(INCOMPLETE) else context
        self._undecoded: list[int] = []
        self._decoded_length = 0
        self._sorted_length = 0  # This much of the undecoded tokens' text is sorted already.
        self._reader = ThoughtReader(thinking)
        self._thought = self._answer = ""  # Not yet taken.
        self.offsets: list[int] = []  # For each token, the index of the character where it starts.
        self.stopped = False

    @property
    def thought_tokens(self) -> int:
        """Counts the tokens before the answer."""
        return bisect_left(self.offsets, self._reader.answer_start)

    def add(self, token: int) -> None:
        self.offsets.append(self._offset_of(token))
        self._undecoded.append(token)
        text = self._new_text()
        # A token can end a stop string and also start a character.
        whole = text.rstrip(INCOMPLETE)
        self._sort(whole, final=False)
        if text and whole == text:
            self._decoded_length += len(text)
            self._context, self._undecoded, self._sorted_length = self._undecoded, [], 0

    def take(self, final: bool) -> tuple[str, str]:
        """Returns the parts of the thought and of the answer that are new, and certain."""
        if final and not self.stopped:
            self._sort(self._new_text(), final=True)
        certain = len(self._answer) if final else self._start_of_possible_stop()
        taken = self._thought, self._answer[:certain]
        self._thought, self._answer = "", self._answer[certain:]
        return taken

    def _sort(self, text: str, final: bool) -> None:
        """Sorts the undecoded tokens' text into thought and answer, and cuts it at a stop."""
        thought, answer = self._reader.read(text[self._sorted_length :], final)
        self._sorted_length = len(text)
        self._thought += thought
        self._answer += answer
        if found := [at for stop in self._stop if (at := self._answer.find(stop)) >= 0]:
            self._answer, self.stopped = self._answer[: min(found)], True

    def _offset_of(self, token: int) -> int:
        before = b"".join(map(self._bytes, self._undecoded))
        first = self._bytes(token)[:1] or b" "  # A token with no text stands between characters.
        return self._decoded_length + len((before + first).decode(errors="replace")) - 1

    def _decode(self, tokens: list[int]) -> str:
        shown = [token for token in tokens if token not in self._hidden]
        return self._tokenizer.decode(shown, skip_special_tokens=False)

    def _bytes(self, token: int) -> bytes:
        return b"" if token in self._hidden else self._tokenizer.token_bytes(token)

    def _new_text(self) -> str:
        return self._decode(self._context + self._undecoded)[len(self._decode(self._context)) :]

    def _start_of_possible_stop(self) -> int:
        text = self._answer
        starts = (
            at for at in range(len(text)) for stop in self._stop if stop.startswith(text[at:])
        )
        return next(starts, len(text))
