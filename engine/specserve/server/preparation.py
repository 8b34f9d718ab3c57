"""From a task to the engine's requests: defaults filled in, the impossible refused."""

import secrets
from dataclasses import dataclass, replace
from functools import partial

from pydantic import ValidationError

from specserve.decoding.engine import Engine
from specserve.decoding.settings import Request, Thinking
from specserve.decoding.thinking import thinking_after
from specserve.drafters.plan import Plan
from specserve.drafters.prediction import PREDICTION_PLAN
from specserve.errors import RequestError, SpecserveError, first_problem
from specserve.models.folder import GENERATION_FILE
from specserve.sampling.settings import Sampling
from specserve.server.call_format import ToolSupport
from specserve.server.calls import AllowedCalls, allowed_calls
from specserve.server.conversation import template_input
from specserve.server.grammars import Grammars
from specserve.server.plans import make_plan, merge_plan_fields
from specserve.server.schema import MAX_CHOICES, Body, Tuning, text_of
from specserve.server.task import Chat, Task

DEFAULT_COMPLETION_TOKENS = 16  # As at OpenAI. A chat reply may fill the context.


@dataclass(frozen=True)
class Prepared:
    """Holds a request for each choice, and what is needed to read their replies."""

    requests: list[Request]
    calls: AllowedCalls | None = None


class Preparer:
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
            self.default_plan = self._plan(self._plan_defaults)
        except (ValidationError, RequestError) as error:
            problem = error if isinstance(error, RequestError) else first_problem(error)[1]
            raise SpecserveError(f"{folder.path / GENERATION_FILE}: {problem}") from error

    def prepare(self, task: Task) -> Prepared:
        if task.settings.stream_options and not task.settings.stream:
            message = "stream_options needs stream to be true; send both, or neither"
            raise RequestError(message, "stream_options")
        if isinstance(task.prompts, Chat):
            return self._chat(task, task.prompts)
        prompts = [self.tokenize(each) if isinstance(each, str) else each for each in task.prompts]
        for prompt in prompts:
            self._check_prompt(prompt, "prompt")
        return self._prepared(task, prompts, DEFAULT_COMPLETION_TOKENS, Thinking.OVER, None)

    def tokenize(self, text: str, add_special_tokens: bool = True) -> list[int]:
        self._check_size(len(text), "prompt")
        return self._folder.tokenizer.encode(text, add_special_tokens)

    def _chat(self, task: Task, chat: Chat) -> Prepared:
        tokenizer, field = self._folder.tokenizer, task.names.prompt
        support = self._grammars.tool_support if chat.uses_tools else ToolSupport()
        calls = allowed_calls(chat, support.call_format, wants_json=task.answer is not None)
        text = tokenizer.render_chat(*template_input(chat, tokenizer, support), field)
        named = f"{field} with tools" if calls else field
        self._check_size(len(text), field, named)
        prompt = tokenizer.encode(text, add_special_tokens=False)
        self._check_prompt(prompt, field, named)
        thinking = thinking_after(text, tokenizer)
        return self._prepared(task, [prompt], self._engine.context, thinking, calls)

    def _prepared(
        self,
        task: Task,
        prompts: list[list[int]],
        default_cap: int,
        thinking: Thinking,
        calls: AllowedCalls | None,
    ) -> Prepared:
        body, grammar = task.settings, self._grammars.compile(task, calls, thinking)
        seed = secrets.randbits(64) if body.seed is None else body.seed
        plan, prediction_plan = self._plans(body, max(map(len, prompts)))
        has_markup = grammar is not None or thinking is not Thinking.OVER
        request = partial(
            Request,
            plan=plan,
            end_tokens=frozenset() if body.ignore_eos else self._end_tokens,
            stop=(body.stop,) if isinstance(body.stop, str) else tuple(body.stop),
            thinking=thinking,
            top_logprobs=task.top_logprobs,
            record_steps=task.record_steps,
            grammar=grammar,
            shown_tokens=self._grammars.markup_tokens if has_markup else frozenset(),
            prediction=self._prediction(body) if prediction_plan.drafts else [],
            prediction_plan=prediction_plan,
        )
        samplings = [self._sampling(body, seed * MAX_CHOICES + at) for at in range(task.choices)]
        requests = [
            request(prompt, self._cap(prompt, task, default_cap), sampling)
            for prompt in prompts
            for sampling in samplings
        ]
        return Prepared(requests, calls)

    def _prediction(self, body: Body) -> list[int]:
        """It is only a hint, so whatever cannot be in a reply is dropped and not refused."""
        text = text_of(body.prediction.content, separator="") if body.prediction else ""
        text = text[: self._engine.context * self._longest_token]
        # A model writes plain line breaks, whatever the old file had.
        text = text.removeprefix("\ufeff").replace("\r\n", "\n")
        tokens = self._folder.tokenizer.encode(text, add_special_tokens=False)
        return [each for each in tokens[: self._engine.context] if each < self._folder.vocab_size]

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

    def _plans(self, body: Body, prompt_tokens: int) -> tuple[Plan, Plan]:
        """Returns the plan for the drafter, and the plan for the request's prediction."""
        if not body.speculate:
            return Plan(), Plan()
        fields, predicted = merge_plan_fields(self._plan_defaults, body), Plan()
        if body.prediction:
            count = fields.num_assistant_tokens
            predicted = PREDICTION_PLAN if count is None else Plan.chain(count)
        plan = self._plan(fields, has_prediction=body.prediction is not None)
        if body.seed is None:
            return plan, predicted
        return self._fixed(plan, prompt_tokens), self._fixed(predicted, prompt_tokens)

    def _fixed(self, plan: Plan, prompt_tokens: int) -> Plan:
        """With a seed, not even a reply's counters may depend on timing."""
        if not plan.adaptive:
            return plan
        priced = self._engine.estimated_costs.price(plan, batch_size=1, context=prompt_tokens)
        return replace(priced, adaptive=False)

    def _plan(self, fields: Tuning, has_prediction: bool = False) -> Plan:
        if drafter := self._engine.drafter:
            return make_plan(fields, drafter.method, drafter.default_plan)
        return make_plan(fields, "ngram" if has_prediction else None, Plan())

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

    def _cap(self, prompt: list[int], task: Task, default: int) -> int:
        asked, field = task.max_tokens, task.names.max_tokens
        room = self._engine.context - len(prompt)
        if asked and asked > room:
            problem = f"{field} is too large after {len(prompt)} prompt tokens"
            raise self._too_long(problem, field, f"send at most {room}")
        return asked or min(default, room)

    def _too_long(self, what: str, field: str, advice: str) -> RequestError:
        message = f"{what}; the context holds {self._engine.context} tokens, so {advice}"
        return RequestError(message, field, code="context_length_exceeded")
