"""From a request's body to the engine's requests: defaults filled in, the impossible refused."""

import secrets
from dataclasses import replace

from pydantic import ValidationError

from specserve.decoding.costs import Costs
from specserve.decoding.engine import Engine
from specserve.decoding.grammar import Grammar
from specserve.decoding.settings import Request
from specserve.drafters.plan import Plan
from specserve.errors import RequestError, SpecserveError, first_problem
from specserve.models.folder import GENERATION_FILE
from specserve.sampling.settings import Sampling
from specserve.server.call_format import ToolSupport
from specserve.server.calls import AllowedCalls, allowed_calls
from specserve.server.conversation import template_input
from specserve.server.grammars import Grammars
from specserve.server.plans import make_plan, merge_plan_fields
from specserve.server.schema import MAX_CHOICES, Body, ChatBody, CompletionBody, Tuning

DEFAULT_COMPLETION_TOKENS = 16  # As at OpenAI. A chat reply may fill the context.


class Translator:
    def __init__(self, engine: Engine, draft_tokens: int | None = None) -> None:
        """`draft_tokens` is the deployment's own count, which overrides the model's."""
        self._engine = engine
        self._folder = folder = engine.target.folder
        self._end_tokens = folder.end_tokens
        self._grammars = Grammars(folder)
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
            message = "top_logprobs needs logprobs to be true; send both, or neither"
            raise RequestError(message, "top_logprobs")
        if body.max_tokens and body.max_completion_tokens not in (None, body.max_tokens):
            message = "max_tokens and max_completion_tokens differ; send only one of them"
            raise RequestError(message, "max_tokens")
        calls = self.allowed_calls(body)
        grammar = self._grammars.compile(body, calls)
        prompt = self._chat_prompt(body, with_tools=calls is not None)
        field = "max_completion_tokens" if body.max_completion_tokens else "max_tokens"
        cap = self._cap(prompt, getattr(body, field), field, self._engine.context)
        top_logprobs = (body.top_logprobs or 0) if body.logprobs else None
        return self._requests(body, prompt, cap, top_logprobs, grammar)

    def allowed_calls(self, body: ChatBody) -> AllowedCalls | None:
        return allowed_calls(body, self._tool_support(body).call_format)

    def completion(self, body: CompletionBody) -> list[Request]:
        prompts = _prompts(body)
        if len(prompts) * body.n > MAX_CHOICES:
            problem = f"prompt and n ask for more than {MAX_CHOICES} choices"
            raise RequestError(f"{problem}; send fewer prompts, or a smaller n", "prompt")
        requests, grammar = [], self._grammars.compile(body)
        for given in prompts:
            prompt = self.tokenize(given) if isinstance(given, str) else given
            self._check_prompt(prompt, "prompt")
            cap = self._cap(prompt, body.max_tokens, "max_tokens", DEFAULT_COMPLETION_TOKENS)
            requests += self._requests(body, prompt, cap, body.logprobs, grammar)
        return requests

    def tokenize(self, text: str, add_special_tokens: bool = True) -> list[int]:
        self._check_size(len(text), "prompt")
        return self._folder.tokenizer.encode(text, add_special_tokens)

    def _tool_support(self, body: ChatBody) -> ToolSupport:
        used = body.tools or any(each.tool_calls or each.role == "tool" for each in body.messages)
        return self._grammars.tool_support if used else ToolSupport()

    def _chat_prompt(self, body: ChatBody, with_tools: bool) -> list[int]:
        tools = body.tools if with_tools else []
        messages, variables = template_input(body.messages, tools, self._tool_support(body))
        text = self._folder.tokenizer.render_chat(messages, body.chat_template_kwargs | variables)
        named = "messages with tools" if tools else "messages"
        self._check_size(len(text), "messages", named)
        prompt = self._folder.tokenizer.encode(text, add_special_tokens=False)
        self._check_prompt(prompt, "messages", named)
        return prompt

    def _requests(
        self,
        body: Body,
        prompt: list[int],
        max_tokens: int,
        top_logprobs: int | None,
        grammar: Grammar | None,
    ) -> list[Request]:
        if body.stream_options and not body.stream:
            message = "stream_options needs stream to be true; send both, or neither"
            raise RequestError(message, "stream_options")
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
                grammar,
            )
            for sampling in samplings
        ]

    def _sampling(self, body: Body, seed: int) -> Sampling:
        tuned = self._defaults.model_copy(
            update=body.model_dump(include=set(Tuning.model_fields), exclude_unset=True)
        )
        mode = self._engine.target.sampler.mode
        for field, dropped, off in (
            ("top_k", tuned.top_k > 0 and not mode.has_top_k, 0),
            ("top_p", tuned.top_p < 1 and not mode.has_top_p, 1),
        ):
            given = field in body.model_fields_set
            if dropped and (given or tuned.temperature):
                named = field if given else f"{field} (from {GENERATION_FILE})"
                problem = f"{named} cannot be used in sampling mode {mode}"
                raise RequestError(f"{problem}; send {off} to turn it off", field)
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
            message = f"logit_bias: {key[:20]!r} is not a token id; {self._send_ids()}"
            raise RequestError(message, "logit_bias")
        return int(key)

    def _send_ids(self) -> str:
        return f"send ids from 0 to {self._folder.vocab_size - 1}, as /tokenize gives them"

    def _check_size(self, characters: int, field: str, named: str = "prompt") -> None:
        """Refuses what cannot fit, without the time that tokenizing it would take."""
        if characters > self._engine.context * self._longest_token:
            raise self._too_long(f"{named} has {characters} characters", field, "send less text")

    def _check_prompt(self, prompt: list[int], field: str, named: str = "prompt") -> None:
        if not prompt:
            raise RequestError(f"{field} is empty; send some text", field)
        if len(prompt) >= self._engine.context:
            raise self._too_long(f"{named} has {len(prompt)} tokens", field, "send less text")
        if min(prompt) < 0 or max(prompt) >= self._folder.vocab_size:
            message = f"{field} has a token outside the vocabulary; {self._send_ids()}"
            raise RequestError(message, field)

    def _cap(self, prompt: list[int], asked: int | None, field: str, default: int) -> int:
        room = self._engine.context - len(prompt)
        if asked and asked > room:
            problem = f"{field} is too large after {len(prompt)} prompt tokens"
            raise self._too_long(problem, field, f"send at most {room}")
        return asked or min(default, room)

    def _too_long(self, what: str, field: str, advice: str) -> RequestError:
        message = f"{what}; the context holds {self._engine.context} tokens, so {advice}"
        return RequestError(message, field, code="context_length_exceeded")


def _prompts(body: CompletionBody) -> list[str | list[int]]:
    if isinstance(body.prompt, str):
        return [body.prompt]
    several = [each for each in body.prompt if not isinstance(each, int)]
    return list(several) or [[each for each in body.prompt if isinstance(each, int)]]
