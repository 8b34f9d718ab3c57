"""The bodies of requests. A field that is not here is refused, and null means absent."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Protocol

from pydantic import BaseModel, ConfigDict, Field, model_validator

from specserve.drafters.plan import MAX_BRANCHING, MAX_DRAFT_TOKENS, MAX_TREE_DEPTH

MAX_CHOICES = 64
MAX_TOP_LOGPROBS = 20
MAX_TOOLS = 128
MAX_MESSAGES = 4096
Stop = Annotated[str, Field(min_length=1, max_length=1000)]
NAME_RULE = "a name of 1 to 128 letters, digits and the signs _ - . : /"
FunctionName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.:/-]{1,128}$", description=NAME_RULE)]
ToolMode = Literal["auto", "none", "required"]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
BY_TYPE = Field(discriminator="type")


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, body: object) -> object:
        if not isinstance(body, dict):
            return body
        return {key: value for key, value in body.items() if value is not None}


class Tuning(Strict):
    """The fields that `generation_config.json` can give defaults for."""

    temperature: float = Field(1.0, ge=0, le=2)
    top_p: float = Field(1.0, ge=0, le=1)
    top_k: int = Field(0, ge=-1)
    min_p: float = Field(0.0, ge=0, le=1)
    repetition_penalty: float = Field(1.0, ge=0.01, le=100)
    num_assistant_tokens: int | None = Field(None, ge=0, le=MAX_DRAFT_TOKENS)
    assistant_confidence_threshold: float = Field(0.0, ge=0, lt=1)
    tree_depth: int = Field(0, ge=0, le=MAX_TREE_DEPTH)
    branching_factor: int | None = Field(None, ge=1, le=MAX_BRANCHING)


class StreamOptions(Strict):
    include_usage: bool = False
    continuous_usage_stats: bool = False
    include_obfuscation: bool = False


class PlainText(Strict):
    type: Literal["text"]


class JsonSchema(Strict):
    definition: dict[str, Any] = Field(alias="schema")
    name: str = ""
    description: str = ""
    strict: bool | None = None


ANY_OBJECT = JsonSchema.model_validate({"schema": {"type": "object"}})


class ResponseFormat(Strict):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: JsonSchema | None = None


class TextPart(PlainText):
    text: str
    # Hints for a provider's cache.
    cache_control: dict[str, Any] = {}
    prompt_cache_breakpoint: dict[str, Any] = {}


class HasText(Protocol):
    @property
    def text(self) -> str: ...


def text_of(content: str | Sequence[HasText], separator: str = "\n") -> str:
    return content if isinstance(content, str) else separator.join(part.text for part in content)


class Prediction(Strict):
    type: Literal["content"]
    content: str | list[TextPart]


class Body(Tuning):
    """The fields that every API has."""

    model: str
    seed: int | None = Field(None, ge=-(2**63), lt=2**64)
    stop: Stop | Annotated[list[Stop], Field(max_length=16)] = []
    ignore_eos: bool = False
    presence_penalty: float = Field(0.0, ge=-2, le=2)
    frequency_penalty: float = Field(0.0, ge=-2, le=2)
    logit_bias: dict[str, Annotated[float, Field(ge=-100, le=100)]] = Field({}, max_length=1024)
    speculate: bool = True
    prediction: Prediction | None = None
    stream: bool = False
    stream_options: StreamOptions | None = None
    # These say nothing about the reply.
    user: str = ""
    metadata: dict[str, Any] = {}
    service_tier: str = ""
    safety_identifier: str = ""
    prompt_cache_key: str = ""
    prompt_cache_retention: str = ""
    prompt_cache_options: dict[str, Any] = {}


class ChoicesBody(Body):
    """The fields that chat and text completions share."""

    max_tokens: int | None = Field(None, ge=1)
    n: int = Field(1, ge=1, le=MAX_CHOICES)
    return_steps: bool = False
    response_format: ResponseFormat | None = None


class Function(Strict):
    name: FunctionName
    description: str = ""
    parameters: dict[str, Any] = {}
    strict: bool = False


class Tool(Strict):
    type: Literal["function"]
    function: Function


class NamedFunction(Strict):
    name: FunctionName


class NamedTool(Strict):
    type: Literal["function"]
    function: NamedFunction


class ToolSubset(Strict):
    mode: Literal["auto", "required"]
    tools: list[Tool] = Field(min_length=1, max_length=MAX_TOOLS)


class AllowedTools(Strict):
    type: Literal["allowed_tools"]
    allowed_tools: ToolSubset


class FunctionCall(Strict):
    name: str
    arguments: str = Field(description="the arguments as a string that holds JSON")
    parsed_arguments: Any = None  # The `openai` client's own addition.


class ToolCall(Strict):
    id: str = ""
    type: Literal["function"] = "function"
    function: FunctionCall
    index: int = 0  # Left over from a stream.


class Message(Strict):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[TextPart] | None = None
    name: str | None = None
    tool_calls: list[ToolCall] = []
    tool_call_id: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None  # vLLM's newer name for it.
    cache_control: dict[str, Any] = {}
    # Clients send our own replies back with these added.
    annotations: Annotated[list[Any], Field(max_length=0)] = []
    parsed: Any = None
    provider_specific_fields: dict[str, Any] = {}


class ChatBody(ChoicesBody):
    messages: list[Message] = Field(min_length=1, max_length=MAX_MESSAGES)
    max_completion_tokens: int | None = Field(None, ge=1)
    logprobs: bool = False
    top_logprobs: int | None = Field(None, ge=0, le=MAX_TOP_LOGPROBS)
    chat_template_kwargs: dict[str, bool | str] = {}
    tools: list[Tool] = Field([], max_length=MAX_TOOLS)
    tool_choice: ToolMode | Annotated[NamedTool | AllowedTools, BY_TYPE] = "auto"
    parallel_tool_calls: bool = True
    reasoning_effort: Effort | None = None
    verbosity: str = ""
    modalities: list[Literal["text"]] = []
    store: Literal[False] = False


class CompletionBody(ChoicesBody):
    prompt: str | list[int] | list[str] | list[list[int]]
    logprobs: int | None = Field(None, ge=0, le=MAX_TOP_LOGPROBS)
    best_of: Literal[1] = 1
    echo: Literal[False] = False


class TokenizeBody(Strict):
    model: str
    prompt: str
    add_special_tokens: bool = True
