"""Which tool calls a request allows, and reading them out of a reply's text as it comes."""

import re
import uuid
from dataclasses import dataclass
from itertools import product

from specserve.errors import RequestError
from specserve.server.call_format import CallFormat
from specserve.server.schema import Function
from specserve.server.task import Chat


@dataclass(frozen=True)
class AllowedCalls:
    call_format: CallFormat
    functions: dict[int, Function]  # By their index in `tools`.
    required: bool
    several: bool
    after_text: bool


def allowed_calls(chat: Chat, call_format: CallFormat, wants_json: bool) -> AllowedCalls | None:
    choice = chat.tool_choice
    if choice.mode == "none" or (choice.mode == "auto" and not chat.tools):
        return None
    if not chat.tools:
        message = "tool_choice asks for a call, and there are no tools; send tools, or leave it out"
        raise RequestError(message, "tool_choice")
    names = [tool.function.name for tool in chat.tools]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise RequestError(f"tools has {twice} twice; give each function its own name", "tools")
    allowed = choice.names or names
    if unknown := next((name for name in allowed if name not in names), None):
        problem = f"tool_choice names {unknown}, which is not in tools"
        raise RequestError(f"{problem}; send one of {', '.join(names)}", "tool_choice")
    functions = {at: tool.function for at, tool in enumerate(chat.tools) if names[at] in allowed}
    required = choice.mode == "required"
    several = choice.parallel and call_format.separator is not None
    return AllowedCalls(call_format, functions, required, several, not (required or wants_json))


@dataclass(frozen=True)
class CallPart:
    """The next piece of a call's arguments. A call's first part also has its id and name."""

    index: int
    arguments: str
    id: str = ""
    name: str = ""


class CallReader:
    """The grammar has seen to the form, so this only finds where each part starts and ends."""

    def __init__(self, allowed: AllowedCalls) -> None:
        form, names = allowed.call_format, [each.name for each in allowed.functions.values()]
        head, tags = form.head_pattern(names), [form.tag] if form.tag else []
        separator, middle = re.escape(form.separator or form.opening), re.escape(form.middle)
        self._first_head = re.compile(head)
        self._later_head = re.compile(f"{separator}({'|'.join(map(re.escape, names))}){middle}")
        # What starts a call, as a pattern for finding it and as texts for knowing its beginning.
        patterns, texts = list(map(re.escape, tags)), tags
        if not form.needs_tag:
            patterns.append(head)
            texts += map("".join, product(form.openings, names, form.middles))
        self._start = re.compile("|".join(patterns))
        self._starts = list(map(_without_spaces, texts))
        self._after_text = allowed.after_text
        self._unread = ""
        self._text_sent = False
        self._in_calls = False
        self._count = 0
        self._arguments: _ObjectEnd | None = None

    @property
    def has_whole_calls(self) -> bool:
        return self._count > 0 and self._arguments is None

    def read(self, text: str, final: bool) -> tuple[str, list[CallPart]]:
        """Returns the new text for the user, and the new parts of calls."""
        self._unread += text
        content = "" if self._in_calls else self._take_content(final)
        self._text_sent |= bool(content)
        parts = []
        while self._in_calls and (part := self._take_part()):
            parts.append(part)
        return content, parts

    def _take_content(self, final: bool) -> str:
        text = self._unread
        places = range(len(text)) if self._after_text else range(0 if self._text_sent else 1)
        if (found := self._start.search(text)) and found.start() in places:
            self._in_calls, self._unread = True, text[found.start() :]
            return text[: found.start()].rstrip()
        certain = text
        if not final:  # Held back: what may be the start of a call, and the space before it.
            doubtful = (at for at in places if self._may_start_call(text[at:]))
            certain = text[: next(doubtful, len(text))].rstrip()
        self._unread = text[len(certain) :]
        return certain

    def _may_start_call(self, text: str) -> bool:
        written = _without_spaces(text)
        return any(start.startswith(written) for start in self._starts)

    def _take_part(self) -> CallPart | None:
        call_id = name = ""
        if self._arguments is None:
            pattern = self._later_head if self._count else self._first_head
            if not (head := pattern.search(self._unread)):
                return None
            self._unread, self._arguments = self._unread[head.end() :], _ObjectEnd()
            self._count += 1
            call_id, name = f"call_{uuid.uuid4().hex[:24]}", head[1]
        elif not self._unread:
            return None
        text = self._unread if self._arguments.depth else self._unread.lstrip()
        if (end := self._arguments.find(text)) is None:
            end = len(text)
        else:
            self._arguments = None
        self._unread = text[end:]
        return CallPart(self._count - 1, text[:end], call_id, name)


class _ObjectEnd:
    """Finds the end of a JSON object that comes in pieces."""

    def __init__(self) -> None:
        self.depth = 0
        self._in_string = self._escaped = False

    def find(self, piece: str) -> int | None:
        for at, letter in enumerate(piece):
            if self._in_string:
                self._in_string = self._escaped or letter != '"'
                self._escaped = not self._escaped and letter == "\\"
            elif letter == '"':
                self._in_string = True
            elif letter in "{}":
                self.depth += 1 if letter == "{" else -1
                if not self.depth:
                    return at + 1
        return None


def _without_spaces(text: str) -> str:
    return "".join(text.split())
