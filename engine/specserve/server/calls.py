"""Which tool calls a request allows, and reading them out of a reply's text as it comes."""

import re
import uuid
from dataclasses import dataclass

from specserve.errors import RequestError
from specserve.files import Json
from specserve.server.call_format import CallFormat
from specserve.server.schema import ChatBody, Function, NamedTool


@dataclass(frozen=True)
class AllowedCalls:
    call_format: CallFormat
    functions: dict[int, Function]  # By their index in `tools`.
    required: bool
    several: bool
    after_text: bool


def allowed_calls(body: ChatBody, call_format: CallFormat) -> AllowedCalls | None:
    choice = body.tool_choice
    if choice == "none" or (choice == "auto" and not body.tools):
        return None
    if not body.tools:
        message = "tool_choice asks for a call, and there are no tools; send tools, or leave it out"
        raise RequestError(message, "tool_choice")
    functions = {index: tool.function for index, tool in enumerate(body.tools)}
    names = [function.name for function in functions.values()]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise RequestError(f"tools has {twice} twice; give each function its own name", "tools")
    several = body.parallel_tool_calls and call_format.separator is not None
    if isinstance(choice, NamedTool):
        if (name := choice.function.name) not in names:
            problem = f"tool_choice names {name}, which is not in tools"
            raise RequestError(f"{problem}; send one of {', '.join(names)}", "tool_choice")
        functions, several = {names.index(name): functions[names.index(name)]}, False
    required = choice != "auto"
    return AllowedCalls(
        call_format, functions, required, several, not (required or body.wants_json)
    )


class CallReader:
    """The grammar has seen to the form, so this only finds where each part starts and ends."""

    def __init__(self, allowed: AllowedCalls) -> None:
        form, names = allowed.call_format, [each.name for each in allowed.functions.values()]
        self._triggers = {form.trigger(name) for name in names}
        leads = _any_of([form.opening, form.separator or form.opening])
        self._head = re.compile(f"(?:{leads})({_any_of(names)}){re.escape(form.middle)}")
        self._after_text = allowed.after_text
        self._unread = ""
        self._text_sent = False
        self._in_calls = False
        self._count = 0
        self._arguments: _ObjectEnd | None = None

    @property
    def has_whole_calls(self) -> bool:
        return self._count > 0 and self._arguments is None

    def read(self, text: str, final: bool) -> tuple[str, list[Json]]:
        """The new text for the user, and the new parts of calls as OpenAI streams them."""
        self._unread += text
        content = "" if self._in_calls else self._take_content(final)
        self._text_sent |= bool(content)
        parts = []
        while self._in_calls and (part := self._take_part()):
            parts.append(part)
        return content, parts

    def _take_content(self, final: bool) -> str:
        text = self._unread
        starts = range(len(text)) if self._after_text else range(0 if self._text_sent else 1)
        found = [at for each in self._triggers if (at := text.find(each)) in starts]
        if found:
            self._in_calls, self._unread = True, text[min(found) :]
            return text[: min(found)].rstrip()
        certain = text
        if not final:  # Held back: what may be the start of a call, and the space before it.
            doubtful = (
                at for at in starts for each in self._triggers if each.startswith(text[at:])
            )
            certain = text[: next(doubtful, len(text))].rstrip()
        self._unread = text[len(certain) :]
        return certain

    def _take_part(self) -> Json | None:
        part: Json = {"function": {}}
        if self._arguments is None:
            if not (head := self._head.search(self._unread)):
                return None
            self._unread, self._arguments = self._unread[head.end() :], _ObjectEnd()
            self._count += 1
            part = {"id": f"call_{uuid.uuid4().hex[:24]}", "type": "function"}
            part["function"] = {"name": head[1]}
        elif not self._unread:
            return None
        if (end := self._arguments.find(self._unread)) is None:
            end = len(self._unread)
        else:
            self._arguments = None
        part["function"]["arguments"], self._unread = self._unread[:end], self._unread[end:]
        return {"index": self._count - 1} | part


class _ObjectEnd:
    """Finds the end of a JSON object that comes in pieces."""

    def __init__(self) -> None:
        self._depth = 0
        self._in_string = self._escaped = False

    def find(self, piece: str) -> int | None:
        for at, letter in enumerate(piece):
            if self._in_string:
                self._in_string = self._escaped or letter != '"'
                self._escaped = not self._escaped and letter == "\\"
            elif letter == '"':
                self._in_string = True
            elif letter in "{}":
                self._depth += 1 if letter == "{" else -1
                if not self._depth:
                    return at + 1
        return None


def _any_of(texts: list[str]) -> str:
    return "|".join(map(re.escape, texts))
