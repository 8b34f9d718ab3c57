"""From a request's body to the engine's requests: defaults filled in, the impossible refused."""

import secrets
from dataclasses import replace

from pydantic import ValidationError

from specserve.decoding.costs import Costs
from specserve.decoding.engine import Engine
from specserve.decoding.settings import Request
from specserve.drafters.plan import Plan
from specserve.errors import RequestError, SpecserveError, first_problem
from specserve.files import Json
from specserve.models.folder import GENERATION_FILE
from specserve.sampling.settings import Sampling
from specserve.server.plans import make_plan, merge_plan_fields
from specserve.server.schema import MAX_CHOICES, Body, ChatBody, CompletionBody, Message, Tuning

DEFAULT_COMPLETION_TOKENS = 16  # As at OpenAI. A chat reply may fill the context.


class Translator:
    def __init__(self, engine: Engine, draft_tokens: int | None = None) -> None:
        """`draft_tokens` is the deployment's own count, which overrides the model's."""
        self._engine = engine
        self._folder = folder = engine.target.folder
        self._end_tokens = folder.end_tokens
        self._longest_token = max(map(len, folder.tokenizer.vocabulary))
        known = {k: v for k, v in folder.generation_config.items() if k in Tuning.model_fields}
        try:
            self._defaults = Tuning.model_validate(known)
            own = Tuning.model_validate({"num_assistant_tokens": draft_tokens})
            self._plan_defaults = self._usable(merge_plan_fields(self._defaults, own))
            self.default_plan = self._plan(Tuning.model_validate({}))
        except (ValidationError, RequestError) as error:
            problem = error if isinstance(error, RequestError) else first_problem(error)[1]
            raise SpecserveError(f"{folder.path / GENERATION_FILE}: {problem}") from error

    def chat(self, body: ChatBody) -> list[Request]:
        if body.top_logprobs is not None and not body.logprobs:
            raise RequestError("top_logprobs needs logprobs to be true", "top_logprobs")
        if body.max_tokens and body.max_completion_tokens not in (None, body.max_tokens):
            raise RequestError("max_tokens and max_completion_tokens differ", "max_tokens")
        messages = [_plain(message) for message in body.messages]
        self._check_size(sum(len(message["content"]) for message in messages), "messages")
        prompt = self._folder.tokenizer.encode_chat(messages, body.chat_template_kwargs)
        self._check_prompt(prompt, "messages")
        field = "max_completion_tokens" if body.max_completion_tokens else "max_tokens"
        cap = self._cap(prompt, getattr(body, field), field, self._engine.context)
        return self._requests(
            body, prompt, cap, (body.top_logprobs or 0) if body.logprobs else None
        )

    def completion(self, body: CompletionBody) -> list[Request]:
        prompts = _prompts(body)
        if len(prompts) * body.n > MAX_CHOICES:
            raise RequestError(f"prompt and n ask for more than {MAX_CHOICES} choices", "prompt")
        requests = []
        for given in prompts:
            prompt = self.tokenize(given) if isinstance(given, str) else given
            self._check_prompt(prompt, "prompt")
            cap = self._cap(prompt, body.max_tokens, "max_tokens", DEFAULT_COMPLETION_TOKENS)
            requests += self._requests(body, prompt, cap, body.logprobs)
        return requests

    def tokenize(self, text: str, add_special_tokens: bool = True) -> list[int]:
        self._check_size(len(text), "prompt")
        return self._folder.tokenizer.encode(text, add_special_tokens)

    def _requests(
        self, body: Body, prompt: list[int], max_tokens: int, top_logprobs: int | None
    ) -> list[Request]:
        if body.stream_options and not body.stream:
            raise RequestError("stream_options needs stream to be true", "stream_options")
        seed = secrets.randbits(64) if body.seed is None else body.seed
        end_tokens = frozenset() if body.ignore_eos else self._end_tokens
        stop = (body.stop,) if isinstance(body.stop, str) else tuple(body.stop)
        plan = self._plan(body) if body.speculate else Plan()
        if plan.adaptive and body.seed is not None:  # Not even its counters may depend on timing.
            plan = replace(Costs().price(plan, batch_size=1), adaptive=False)
        samplings = [self._sampling(body, seed * MAX_CHOICES + index) for index in range(body.n)]
        return [
            Request(
                prompt,
                max_tokens,
                sampling,
                plan,
                end_tokens,
                stop,
                top_logprobs,
                body.return_steps,
            )
            for sampling in samplings
        ]

    def _sampling(self, body: Body, seed: int) -> Sampling:
        tuned = self._defaults.model_copy(
            update=body.model_dump(include=set(Tuning.model_fields), exclude_unset=True)
        )
        mode = self._engine.target.sampler.mode
        for field, dropped in (
            ("top_k", tuned.top_k > 0 and not mode.has_top_k),
            ("top_p", tuned.top_p < 1 and not mode.has_top_p),
        ):
            given = field in body.model_fields_set
            if dropped and (given or tuned.temperature):
                named = field if given else f"{field} (from {GENERATION_FILE})"
                raise RequestError(f"{named} cannot be used in sampling mode {mode}", field)
        return Sampling(
            temperature=tuned.temperature,
            top_k=max(tuned.top_k, 0),
            top_p=tuned.top_p,
            min_p=tuned.min_p,
            seed=seed,
            presence_penalty=body.presence_penalty,
            frequency_penalty=body.frequency_penalty,
            repetition_penalty=tuned.repetition_penalty,
            logit_bias={self._token_id(key): bias for key, bias in body.logit_bias.items()},
        )

    def _plan(self, request: Tuning) -> Plan:
        fields, drafter = merge_plan_fields(self._plan_defaults, request), self._engine.drafter
        if drafter is None:
            return make_plan(fields, None, Plan())
        return make_plan(fields, drafter.method, drafter.default_plan)

    def _usable(self, defaults: Tuning) -> Tuning:
        """A model's defaults for its head must not stop it from being served without one."""
        drafter = self._engine.drafter
        if drafter and drafter.method != "ngram":
            return defaults
        count = defaults.num_assistant_tokens if drafter else None
        return Tuning.model_validate({"num_assistant_tokens": count})

    def _token_id(self, key: str) -> int:
        if not (key.isdecimal() and len(key) < 10 and int(key) < self._folder.vocab_size):
            raise RequestError(f"logit_bias: {key[:20]!r} is not a token id", "logit_bias")
        return int(key)

    def _check_size(self, characters: int, field: str) -> None:
        """Refuses what cannot fit, without the time that tokenizing it would take."""
        if characters > self._engine.context * self._longest_token:
            raise self._too_long(f"{field} has {characters} characters", field)

    def _check_prompt(self, prompt: list[int], field: str) -> None:
        if not prompt:
            raise RequestError(f"{field} is empty", field)
        if len(prompt) >= self._engine.context:
            raise self._too_long(f"{field} has {len(prompt)} tokens", field)
        if min(prompt) < 0 or max(prompt) >= self._folder.vocab_size:
            raise RequestError(f"{field} has a token outside the vocabulary", field)

    def _cap(self, prompt: list[int], asked: int | None, field: str, default: int) -> int:
        room = self._engine.context - len(prompt)
        if asked and asked > room:
            raise self._too_long(f"{field} is too large after {len(prompt)} prompt tokens", field)
        return asked or min(default, room)

    def _too_long(self, what: str, field: str) -> RequestError:
        message = f"{what}; the context holds {self._engine.context} tokens"
        return RequestError(message, field, code="context_length_exceeded")


def _plain(message: Message) -> Json:
    content = message.content
    text = content if isinstance(content, str) else "\n".join(part.text for part in content)
    role = "system" if message.role == "developer" else message.role
    return {"role": role, "content": text} | ({"name": message.name} if message.name else {})


def _prompts(body: CompletionBody) -> list[str | list[int]]:
    if isinstance(body.prompt, str):
        return [body.prompt]
    several = [each for each in body.prompt if not isinstance(each, int)]
    return list(several) or [[each for each in body.prompt if isinstance(each, int)]]
