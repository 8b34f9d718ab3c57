"""One reply in the making: its tokens, its text, its counters, and whom to tell."""

from collections.abc import Callable
from dataclasses import dataclass, field

from torch import Tensor

from specserve.decoding.backoff import Backoff
from specserve.decoding.grammar import Constraint
from specserve.decoding.settings import Request
from specserve.decoding.text import TextStream
from specserve.errors import RequestError
from specserve.models.cache import SequenceCache
from specserve.models.tokenizer import Tokenizer
from specserve.sampling.sampler import Draw


@dataclass
class Logprob:
    token: int
    value: float
    top: list[tuple[int, float]]
    offset: int  # Where the token starts in the whole text.


@dataclass
class Step:
    accepted: list[int]
    own: list[int]  # The target's token after them, unless the reply ended first.
    rejected: list[int]
    source: str | None = None  # The method that guessed, where more than one could have.


@dataclass(frozen=True)
class Counts:
    """A reply's tokens so far."""

    written: int = 0
    drafted: int = 0
    accepted: int = 0
    reused: int = 0
    thought: int = 0


@dataclass
class Update:
    """What one step added. The last one has a finish reason or an error."""

    text: str = ""
    logprobs: list[Logprob] = field(default_factory=list)
    thought: str = ""
    thought_logprobs: list[Logprob] = field(default_factory=list)
    finish_reason: str | None = None
    error: RequestError | None = None
    steps: list[Step] = field(default_factory=list)
    counts: Counts = Counts()

    def extend(self, later: "Update") -> None:
        self.text += later.text
        self.logprobs += later.logprobs
        self.thought += later.thought
        self.thought_logprobs += later.thought_logprobs
        self.steps += later.steps
        self.finish_reason, self.counts = later.finish_reason, later.counts


class Generation:
    cache: SequenceCache  # Only while the scheduler lets it run.

    def __init__(
        self, request: Request, tokenizer: Tokenizer, listener: Callable[[Update], None]
    ) -> None:
        self.request = request
        self.tokens = list(request.prompt)
        self.finish_reason: str | None = None
        self.cancelled = False  # The only field that another thread may set.
        self.drafted = 0
        self.accepted = 0
        self.reused = 0  # Prompt tokens that an earlier request had computed.
        self.backoff = Backoff()
        self._steps: list[Step] = []
        grammar = request.grammar
        self.constraint = Constraint(grammar, request.end_tokens) if grammar else None
        self._text = TextStream(
            tokenizer, request.prompt, request.stop, request.shown_tokens, request.thinking
        )
        self._logprobs: list[Logprob] = []
        self._listener = listener

    @property
    def output(self) -> list[int]:
        return self.tokens[len(self.request.prompt) :]

    @property
    def written(self) -> int:
        return len(self.tokens) - len(self.request.prompt)

    @property
    def remaining(self) -> int:
        return self.request.max_tokens - self.written

    @property
    def unread(self) -> int:
        """Tokens that the target has yet to read: one, once the prompt is done."""
        return len(self.tokens) - self.cache.target.length

    def draw(self, ahead: int = 0) -> Draw:
        return Draw(self.request.sampling, self.written + ahead)

    def forbidden_after(self, guesses: list[int]) -> Tensor | None:
        return self.constraint.forbidden_after(guesses) if self.constraint else None

    def append(self, token: int, logits: Tensor) -> None:
        self.tokens.append(token)
        if token in self.request.end_tokens:
            self.finish_reason = "stop"
            return
        self._text.add(token)
        if self.request.top_logprobs is not None:
            values = logits.log_softmax(-1)
            best = values.topk(self.request.top_logprobs)
            top = list(zip(best.indices.tolist(), best.values.tolist(), strict=True))
            self._logprobs.append(Logprob(token, values[token].item(), top, self._text.offsets[-1]))
        if self.constraint:
            self.constraint.advance(token)
        if self.constraint and self.constraint.error:
            self.finish_reason = "error"
        elif self._text.stopped or (self.constraint and self.constraint.finished):
            self.finish_reason = "stop"
        elif not self.remaining:
            self.finish_reason = "length"

    def note_step(
        self,
        guesses: list[int],
        accepted: list[int],
        written_before: int,
        source: str | None = None,
    ) -> None:
        """`accepted` holds indices into `guesses`."""
        self.drafted += len(guesses)
        self.accepted += len(accepted)
        if written_before:
            self.backoff.note_step(bool(accepted))
        if self.request.record_steps:
            new, count = self.output[written_before:], len(accepted)
            rejected = [token for node, token in enumerate(guesses) if node not in accepted]
            self._steps.append(Step(new[:count], new[count:], rejected, source))

    def publish(self) -> None:
        if self.constraint and self.constraint.error:
            self.fail(self.constraint.error)
            return
        thought, text = self._text.take(final=self.finish_reason is not None)
        if not (thought or text or self.finish_reason):
            return
        in_thought = self._text.thought_tokens
        # The unsent log probabilities are those of the latest tokens.
        split = max(in_thought - (len(self._text.offsets) - len(self._logprobs)), 0)
        update = Update(
            text=text,
            logprobs=self._logprobs[split:],
            thought=thought,
            thought_logprobs=self._logprobs[:split],
            finish_reason=self.finish_reason,
            steps=self._steps,
            counts=Counts(self.written, self.drafted, self.accepted, self.reused, in_thought),
        )
        self._logprobs, self._steps = [], []
        self._listener(update)

    def fail(self, error: RequestError) -> None:
        self.finish_reason = "error"
        self._listener(Update(error=error))
