"""What a client asks for, in the one form that every API's request is translated to."""

from dataclasses import dataclass, field

from specserve.files import Json
from specserve.server.schema import Body, JsonSchema, Message, Tool, ToolMode


@dataclass(frozen=True)
class FieldNames:
    """Errors use these names, which are the ones that the client's API gives to a task's parts."""

    prompt: str
    max_tokens: str = "max_tokens"
    schema: str = "response_format.json_schema.schema"
    parameters: str = "tools[{index}].function.parameters"

    @property
    def answer(self) -> str:
        return self.schema.partition(".")[0]


@dataclass(frozen=True)
class ToolChoice:
    mode: ToolMode = "auto"
    parallel: bool = True
    names: list[str] | None = None  # Only these functions may be called. None allows them all.


@dataclass(frozen=True)
class Chat:
    messages: list[Message]
    tools: list[Tool]
    tool_choice: ToolChoice
    reasoning_effort: str | None
    template_variables: Json = field(default_factory=dict)

    @property
    def uses_tools(self) -> bool:
        earlier = any(each.tool_calls or each.role == "tool" for each in self.messages)
        return bool(self.tools) or earlier


@dataclass(frozen=True)
class Task:
    settings: Body  # These fields are the same in every API.
    names: FieldNames
    prompts: Chat | list[str | list[int]]
    max_tokens: int | None
    answer: JsonSchema | None  # The reply must fit this schema.
    choices: int = 1  # For each prompt.
    top_logprobs: int | None = None
    record_steps: bool = False

    @property
    def may_need_grammar(self) -> bool:
        return bool(self.answer or (isinstance(self.prompts, Chat) and self.prompts.tools))
