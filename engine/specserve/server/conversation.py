"""A request's messages and tools, as the chat template takes them."""

import hashlib
import json
import re

from specserve.errors import RequestError
from specserve.files import Json
from specserve.models.tokenizer import Tokenizer
from specserve.server.call_format import COMMON_FORMAT, ToolSupport
from specserve.server.schema import FunctionCall, Message, ToolCall, text_of
from specserve.server.task import Chat

EXAMPLE_CALL = COMMON_FORMAT.write([("function name", '{"argument name": "value"}')])
RESULT = "{call} was called, and gave this result:\n{text}\nAnswer with the help of this result."


def template_input(
    chat: Chat, tokenizer: Tokenizer, support: ToolSupport
) -> tuple[list[Json], Json]:
    """Returns the messages, and the template's other variables."""
    turns, variables = _turns(chat.messages, support), chat.template_variables
    if any(turn["role"] == "system" for turn in turns[1:]) and not _shows_later_system(tokenizer):
        turns = _with_one_system_turn(turns)
    if effort := chat.reasoning_effort:
        variables = {"reasoning_effort": effort, "enable_thinking": effort != "none"} | variables
    tools = [] if chat.tool_choice.mode == "none" else chat.tools
    described = [
        tool.model_dump(exclude_unset=True, exclude={"function": {"strict"}}) for tool in tools
    ]
    if not tools or support.lists_tools:
        return turns, variables | ({"tools": described} if tools else {})
    # Into the first message, whichever it is: some templates refuse a system message.
    first, instructions = turns[0], _instructions(described)
    parts = [first["content"], instructions]
    first["content"] = "\n\n".join(parts if first["role"] == "system" else reversed(parts))
    return turns, variables


def _turns(messages: list[Message], support: ToolSupport) -> list[Json]:
    turns: list[Json] = []
    calls: dict[str | None, FunctionCall] = {}
    roles = [None, *(message.role for message in messages), None]
    for index, message in enumerate(messages):
        _check(message, f"messages[{index}]")
        before, role, after = roles[index : index + 3]
        calls |= {call.id: call.function for call in message.tool_calls}
        if message.tool_calls and after == "tool" and not support.lists_tools:
            # A model that knows no tools would copy its last call, so the result tells of it.
            if not message.content:
                continue
            message = message.model_copy(update={"tool_calls": []})
        turn = _turn(message, calls.get(message.tool_call_id), support)
        if "tool" in (before, role) and turns and turns[-1]["role"] == turn["role"] == "user":
            turns[-1]["content"] += f"\n\n{turn['content']}"  # Some templates demand alternation.
        else:
            turns.append(turn)
    return turns


def _shows_later_system(tokenizer: Tokenizer) -> bool:
    """Some templates drop or refuse every system message but the first."""
    roles = ["system", "user", "assistant", "system", "user"]
    turns = [{"role": role, "content": f"probe {at}"} for at, role in enumerate(roles)]
    try:
        return "probe 3" in tokenizer.render_chat(turns)
    except RequestError:
        return False


def _with_one_system_turn(turns: list[Json]) -> list[Json]:
    text = "\n\n".join(turn["content"] for turn in turns if turn["role"] == "system")
    others = [turn for turn in turns if turn["role"] != "system"]
    return [{"role": "system", "content": text}, *others]


def _check(message: Message, place: str) -> None:
    if message.content is None and message.role != "assistant":
        raise RequestError(f"{place}.content is missing; send the message's text", "messages")
    if message.tool_calls and message.role != "assistant":
        problem = f"{place} has tool_calls and the role {message.role}"
        raise RequestError(f"{problem}; send them with the role assistant", "messages")


def _turn(message: Message, answered: FunctionCall | None, support: ToolSupport) -> Json:
    text = text_of(message.content or "")
    if message.role == "tool" and not support.lists_tools:
        call = f"{answered.name}({answered.arguments})" if answered else "A function"
        return {"role": "user", "content": RESULT.format(call=call, text=text)}
    if message.role == "tool" and not support.writes_results:
        return {"role": "user", "content": f"<tool_response>\n{text}\n</tool_response>"}
    turn: Json = {
        "role": "system" if message.role == "developer" else message.role,
        "content": text,
    }
    if name := message.name or (answered and answered.name):
        turn["name"] = name
    if thought := message.reasoning_content or message.reasoning:
        turn["reasoning_content"] = thought
    if message.role == "tool":
        turn["tool_call_id"] = _short_id(message.tool_call_id or "")
    if message.tool_calls and support.writes_calls:
        turn["tool_calls"] = list(map(_call, message.tool_calls))
    elif message.tool_calls:
        calls = [(call.function.name, call.function.arguments) for call in message.tool_calls]
        turn["content"] = f"{text}\n{support.call_format.write(calls)}".lstrip("\n")
    return turn


def _call(call: ToolCall) -> Json:
    try:
        arguments = json.loads(call.function.arguments or "{}")
    except (ValueError, RecursionError):  # Cut short by the token cap, say.
        arguments = call.function.arguments
    function = {"name": call.function.name, "arguments": arguments}
    return {"id": _short_id(call.id), "type": "function", "function": function}


def _short_id(given: str) -> str:
    """Nine letters and digits: Mistral's templates take no other."""
    if re.fullmatch("[A-Za-z0-9]{9}", given):
        return given
    return hashlib.blake2b(given.encode()).hexdigest()[:9]


def _instructions(tools: list[Json]) -> str:
    listed = "\n".join(json.dumps(tool["function"], ensure_ascii=False) for tool in tools)
    return (
        f"You can call these functions:\n<tools>\n{listed}\n</tools>\n"
        f"To call one, reply in this form:\n{EXAMPLE_CALL}\n"
        "If none of them is needed, answer in plain text."
    )
