"""The body of a request to OpenAI's Responses API."""

# ruff: noqa: RUF012 (pydantic copies these defaults)

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from specserve.server.schema import (
    BY_TYPE,
    MAX_MESSAGES,
    MAX_TOOLS,
    Body,
    Effort,
    Function,
    FunctionCall,
    JsonSchema,
    NamedFunction,
    Strict,
    ToolMode,
)


class Part(Strict):
    type: Literal["input_text", "output_text", "reasoning_text", "summary_text"]
    text: str
    prompt_cache_breakpoint: dict[str, Any] = {}
    # Clients send our own replies back with these.
    annotations: list[Any] = []
    logprobs: list[Any] = []
    parsed: Any = None


class Item(Strict):
    id: str = ""
    status: str = ""


class MessageItem(Item):
    type: Literal["message"]
    role: Literal["system", "developer", "user", "assistant"]
    content: str | list[Part]
    phase: str = ""


class ReasoningItem(Item):
    type: Literal["reasoning"]
    content: list[Part] = []
    summary: list[Part] = []
    encrypted_content: str = ""


class CallItem(FunctionCall, Item):
    type: Literal["function_call"]
    call_id: str
    caller: dict[str, Any] = {}


class CallOutputItem(Item):
    type: Literal["function_call_output"]
    call_id: str
    output: str | list[Part]
    name: str | None = None
    caller: dict[str, Any] = {}


def _with_type(item: object) -> object:
    """A message may leave its type out."""
    if not isinstance(item, dict) or item.get("type"):
        return item
    return item | {"type": "message"}


InputItem = Annotated[
    MessageItem | ReasoningItem | CallItem | CallOutputItem,
    BY_TYPE,
    BeforeValidator(_with_type),
]


class FunctionTool(Function):
    type: Literal["function"]
    output_schema: dict[str, Any] = {}
    defer_loading: Literal[False] = False


class NamedChoice(NamedFunction):
    type: Literal["function"]


class AllowedChoice(Strict):
    type: Literal["allowed_tools"]
    mode: Literal["auto", "required"] = "auto"
    tools: list[FunctionTool] = Field(min_length=1, max_length=MAX_TOOLS)


class SimpleFormat(Strict):
    type: Literal["text", "json_object"]


class SchemaFormat(JsonSchema):
    type: Literal["json_schema"]


class TextOptions(Strict):
    format: Annotated[SimpleFormat | SchemaFormat, BY_TYPE] = SimpleFormat(type="text")
    verbosity: str | None = None


class ReasoningOptions(Strict):
    effort: Effort | None = None
    summary: str | None = None
    generate_summary: str | None = None
    context: str | None = None


class ResponsesBody(Body):
    input: str | Annotated[list[InputItem], Field(min_length=1, max_length=MAX_MESSAGES)]
    instructions: str | None = None
    max_output_tokens: int | None = Field(None, ge=1)
    text: TextOptions = TextOptions()
    reasoning: ReasoningOptions = ReasoningOptions()
    chat_template_kwargs: dict[str, bool | str] = {}
    tools: list[FunctionTool] = Field([], max_length=MAX_TOOLS)
    tool_choice: ToolMode | Annotated[NamedChoice | AllowedChoice, BY_TYPE] = "auto"
    parallel_tool_calls: bool = True
    store: Literal[False] = False
    background: Literal[False] = False
    top_logprobs: Literal[0] = 0
    # These change nothing here.
    include: list[Literal["reasoning.encrypted_content"]] = []
    truncation: Literal["auto", "disabled"] = "disabled"
    max_tool_calls: int | None = None
    client_metadata: dict[str, Any] = {}
