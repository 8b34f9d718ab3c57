"""Separates a reasoning model's thought from its answer, as the text comes."""

import math

from specserve.decoding.settings import Thinking
from specserve.models.tokenizer import THINK_END, THINK_START, Tokenizer


def thinking_after(prompt: str, tokenizer: Tokenizer) -> Thinking:
    """A chat template may open the thought itself, or write an empty one to prevent it."""
    if not tokenizer.can_think or prompt.rstrip().endswith(THINK_END):
        return Thinking.OVER
    return Thinking.OPEN if prompt.rstrip().endswith(THINK_START) else Thinking.POSSIBLE


class ThoughtReader:
    """Drops the tags, the space around the thought, and the line breaks before the answer."""

    def __init__(self, thinking: Thinking) -> None:
        self._state = thinking
        self._unread = ""
        self._seen = 0
        self._thought_started = False
        self._before_answer = False
        self._answer_start = 0

    @property
    def answer_start(self) -> float:
        """The index in the whole text where the answer starts. It is infinite during a thought."""
        return math.inf if self._state is Thinking.OPEN else self._answer_start

    def read(self, text: str, final: bool) -> tuple[str, str]:
        """Returns the new part of the thought, and the new part of the answer."""
        self._unread += text
        self._seen += len(text)
        if self._state is Thinking.POSSIBLE:
            self._read_start(final)
        thought = self._take_thought(final) if self._state is Thinking.OPEN else ""
        return thought, self._take_answer() if self._state is Thinking.OVER else ""

    def _read_start(self, final: bool) -> None:
        text = self._unread.lstrip()
        if text.startswith(THINK_START):
            self._state, self._unread = Thinking.OPEN, text.removeprefix(THINK_START)
        elif final or not THINK_START.startswith(text):
            self._state = Thinking.OVER

    def _take_thought(self, final: bool) -> str:
        text = self._unread if self._thought_started else self._unread.lstrip()
        thought, ended, answer = text.partition(THINK_END)
        if ended:
            self._state, self._unread, self._before_answer = Thinking.OVER, answer, True
        elif not final:  # What may be the start of the end tag is held back.
            before, bracket, after = text.rpartition(THINK_END[0])
            thought = before if bracket and THINK_END.startswith(bracket + after) else text
            self._unread = text[len(thought.rstrip()) :]
        self._thought_started |= bool(thought.strip())
        return thought.rstrip()

    def _take_answer(self) -> str:
        answer, self._unread = self._unread, ""
        if self._before_answer:
            answer = answer.lstrip("\n")
            self._answer_start, self._before_answer = self._seen - len(answer), not answer
        return answer
