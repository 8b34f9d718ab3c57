"""From a request to OpenAI's Responses API to a task."""

from specserve.server.apis.responses_body import (
    AllowedChoice,
    CallItem,
    CallOutputItem,
    FunctionTool,
    InputItem,
    MessageItem,
    NamedChoice,
    ReasoningItem,
    ResponsesBody,
    SchemaFormat,
)
from specserve.server.schema import (
    ANY_OBJECT,
    Function,
    FunctionCall,
    JsonSchema,
    Message,
    Tool,
    ToolCall,
    text_of,
)
from specserve.server.task import Chat, FieldNames, Task, ToolChoice

NAMES = FieldNames("input", "max_output_tokens", "text.format.schema", "tools[{index}].parameters")


def responses_task(body: ResponsesBody) -> Task:
    tools, effort = list(map(_tool, body.tools)), body.reasoning.effort
    chat = Chat(_messages(body), tools, _tool_choice(body), effort, body.chat_template_kwargs)
    return Task(body, NAMES, chat, body.max_output_tokens, _answer(body))


def _messages(body: ResponsesBody) -> list[Message]:
    messages = [Message(role="system", content=body.instructions)] if body.instructions else []
    if isinstance(body.input, str):
        return [*messages, Message(role="user", content=body.input)]
    for message in map(_message, body.input):
        # One turn of the assistant is several items.
        if messages and messages[-1].role == message.role == "assistant":
            message = _joined(messages.pop(), message)
        messages.append(message)
    return messages


def _message(item: InputItem) -> Message:
    match item:
        case MessageItem():
            return Message(role=item.role, content=text_of(item.content))
        case ReasoningItem():
            return Message(
                role="assistant", reasoning_content=text_of(item.content or item.summary)
            )
        case CallItem():
            function = FunctionCall(name=item.name, arguments=item.arguments)
            call = ToolCall(id=item.call_id, function=function)
            return Message(role="assistant", tool_calls=[call])
        case CallOutputItem():
            text = text_of(item.output)
            return Message(role="tool", content=text, tool_call_id=item.call_id, name=item.name)


def _joined(earlier: Message, later: Message) -> Message:
    def both(field: str) -> str:
        return "\n\n".join(filter(None, (getattr(earlier, field), getattr(later, field))))

    return Message(
        role="assistant",
        content=both("content"),
        reasoning_content=both("reasoning_content"),
        tool_calls=earlier.tool_calls + later.tool_calls,
    )


def _tool(tool: FunctionTool) -> Tool:
    given = tool.model_dump(include=set(Function.model_fields), exclude_unset=True)
    return Tool(type="function", function=Function(**given))


def _tool_choice(body: ResponsesBody) -> ToolChoice:
    match body.tool_choice:
        case NamedChoice(name=name):
            return ToolChoice("required", parallel=False, names=[name])
        case AllowedChoice(mode=mode, tools=tools):
            return ToolChoice(mode, body.parallel_tool_calls, [tool.name for tool in tools])
        case plain:
            return ToolChoice(plain, body.parallel_tool_calls)


def _answer(body: ResponsesBody) -> JsonSchema | None:
    if isinstance(wanted := body.text.format, SchemaFormat):
        return wanted
    return ANY_OBJECT if wanted.type == "json_object" else None
