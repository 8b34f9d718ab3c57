"""The bodies of requests. A field that is not here is refused, and null means absent."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from specserve.drafters.plan import MAX_BRANCHING, MAX_DRAFT_TOKENS, MAX_TREE_DEPTH

MAX_CHOICES = 64
MAX_TOP_LOGPROBS = 20
Stop = Annotated[str, Field(min_length=1, max_length=1000)]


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


class PlainText(Strict):
    type: Literal["text"]


class Body(Tuning):
    model: str
    max_tokens: int | None = Field(None, ge=1)
    n: int = Field(1, ge=1, le=MAX_CHOICES)
    seed: int | None = Field(None, ge=-(2**63), lt=2**64)
    stop: Stop | Annotated[list[Stop], Field(max_length=16)] = []
    ignore_eos: bool = False
    presence_penalty: float = Field(0.0, ge=-2, le=2)
    frequency_penalty: float = Field(0.0, ge=-2, le=2)
    logit_bias: dict[str, Annotated[float, Field(ge=-100, le=100)]] = Field({}, max_length=1024)
    speculate: bool = True
    return_steps: bool = False
    stream: bool = False
    stream_options: StreamOptions | None = None
    user: str = ""


class TextPart(PlainText):
    text: str


class Message(Strict):
    role: Literal["system", "developer", "user", "assistant"]
    content: str | list[TextPart]
    name: str | None = None
    # Clients send our own replies back with these, empty.
    annotations: list[Any] = Field([], max_length=0)
    tool_calls: list[Any] = Field([], max_length=0)


class ChatBody(Body):
    messages: list[Message] = Field(min_length=1, max_length=4096)
    max_completion_tokens: int | None = Field(None, ge=1)
    logprobs: bool = False
    top_logprobs: int | None = Field(None, ge=0, le=MAX_TOP_LOGPROBS)
    chat_template_kwargs: dict[str, bool | str] = {}
    # Only the values that ask for nothing.
    response_format: PlainText | None = None
    tools: list[Any] = Field([], max_length=0)
    tool_choice: Literal["none"] = "none"
    store: Literal[False] = False


class CompletionBody(Body):
    prompt: str | list[int] | list[str] | list[list[int]]
    logprobs: int | None = Field(None, ge=0, le=MAX_TOP_LOGPROBS)
    best_of: Literal[1] = 1
    echo: Literal[False] = False


class TokenizeBody(Strict):
    model: str
    prompt: str
    add_special_tokens: bool = True
