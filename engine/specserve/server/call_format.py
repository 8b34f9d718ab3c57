"""How a model writes a tool call, learnt by having its chat template write one."""

import json
import os
import re
from dataclasses import dataclass
from functools import partial

from specserve.errors import RequestError
from specserve.files import Json
from specserve.models.tokenizer import Tokenizer

TAG = re.compile(r"<[^<>]+>|\[[A-Z_]+\]")
# Nothing announces a call in bare JSON, so it is recognized in each form that Llama 3 writes.
BARE_OPENINGS = [
    '{"name": "',
    '{"type": "function", "name": "',
    '{"type": "function", "function": "',
    '{"type": "function", "function": {"name": "',
]
BARE_MIDDLES = ['", "parameters":', '", "arguments":']
BARE_CALL_TAG = "<|python_tag|>"
_NAME, _ARGUMENTS, _TEXT = "probe_function", {"probe_key": "probe_value"}, "probe text"
_ID = "123456789"
_PARAMETERS = {"type": "object", "properties": {"probe_key": {"type": "string", "description": ""}}}
_TOOL = {"name": _NAME, "description": "probe description", "parameters": _PARAMETERS}
_CALL = {"id": _ID, "type": "function", "function": {"name": _NAME, "arguments": _ARGUMENTS}}


@dataclass(frozen=True)
class CallFormat:
    """A call is the opening, the name, the middle, the arguments in JSON, and the closing."""

    opening: str
    middle: str
    closing: str
    separator: str | None  # From one call's arguments to the next one's name. None: one call only.
    optional_tag: str = ""  # The model may write this token before a call that has no tag.

    @property
    def needs_tag(self) -> bool:
        return bool(TAG.match(self.opening))

    @property
    def tag(self) -> str:
        """This text, if the format has one, shows that a call has begun."""
        own = TAG.match(self.opening)
        return own[0] if own else self.optional_tag

    @property
    def openings(self) -> list[str]:
        """The ways to go from the tag to the name. Once a tag is written, one way is enforced."""
        if self.needs_tag:
            return [self.opening.removeprefix(self.tag)]
        return _variants(self.opening, BARE_OPENINGS)

    @property
    def middles(self) -> list[str]:
        return [self.middle] if self.needs_tag else _variants(self.middle.rstrip(), BARE_MIDDLES)

    def head_pattern(self, names: list[str], space: str = r"[ \t\n]*") -> str:
        """Returns a regex for all between the tag and the arguments. Its group is the name.

        In a call that needs no tag, `space` may stand around each sign of the JSON.
        """
        spell = _escaped if self.needs_tag else partial(_with_spaces, space=space)
        openings, middles = ("|".join(map(spell, each)) for each in (self.openings, self.middles))
        return f"(?:{openings})({'|'.join(map(_escaped, names))})(?:{middles})"

    def write(self, calls: list[tuple[str, str]]) -> str:
        between = self.separator or f"{self.closing}\n{self.opening}"
        joined = between.join(name + self.middle + arguments for name, arguments in calls)
        return self.opening + joined + self.closing


def _variants(text: str, equivalents: list[str]) -> list[str]:
    return equivalents if text in equivalents else [text]


def _escaped(text: str) -> str:
    """Python and llguidance both read these escapes, even between the slashes of a Lark regex."""
    return re.sub(r"[^\w\x80-\U0010ffff]", lambda sign: f"\\x{ord(sign[0]):02x}", text)


def _with_spaces(text: str, space: str) -> str:
    pieces = re.split(r"\s*([][{}:,])\s*", text)
    return space.join(_escaped(piece) for piece in pieces if piece)


# Hermes's, which most open models have seen.
_OPENING, _CLOSING = '<tool_call>\n{"name": "', "}\n</tool_call>"
COMMON_FORMAT = CallFormat(_OPENING, '", "arguments": ', _CLOSING, f"{_CLOSING}\n{_OPENING}")


@dataclass(frozen=True)
class ToolSupport:
    """What the template does itself. The server does the rest, in plain messages."""

    call_format: CallFormat = COMMON_FORMAT
    lists_tools: bool = False
    writes_calls: bool = False
    writes_results: bool = False


def find_tool_support(tokenizer: Tokenizer) -> ToolSupport:
    def render(*messages: Json) -> str:
        tools = [{"type": "function", "function": _TOOL}]
        try:
            return tokenizer.render_chat(
                [{"role": "user", "content": "?"}, *messages], {"tools": tools}
            )
        except RequestError:
            return ""

    listing, plain = render(), render({"role": "assistant", "content": _TEXT})
    if _NAME not in listing:
        return ToolSupport()
    one, two = ({"role": "assistant", "content": "", "tool_calls": [_CALL] * n} for n in (1, 2))
    result = {"role": "tool", "content": _TEXT, "tool_call_id": _ID, "name": _NAME}
    writes_results = _TEXT in render(one, result)
    match _around_calls(plain, render(one)), _around_calls(plain, render(two)):
        case [opening, middle, closing], twice if opening.strip():
            separator = twice[2] if len(twice) == 5 else None
            tag = BARE_CALL_TAG if BARE_CALL_TAG in tokenizer.vocabulary else ""
            call_format = CallFormat(opening.lstrip(), middle, closing.rstrip(), separator, tag)
            return ToolSupport(call_format, True, True, writes_results)
    if COMMON_FORMAT.opening.removesuffix('"') in listing:  # It asks for calls, but drops them.
        return ToolSupport(lists_tools=True, writes_results=writes_results)
    return ToolSupport()


def _around_calls(plain: str, with_calls: str) -> list[str]:
    """What stands in place of a plain reply, cut at each call's name and arguments."""
    before, _, after = plain.partition(_TEXT)
    if not (after and with_calls.endswith(after)):
        return []
    shared = os.path.commonprefix([before, with_calls])  # noqa: RUF071 (they are not paths)
    reply = with_calls[len(shared) : -len(after)]
    spellings = (json.dumps(_ARGUMENTS, separators=each) for each in ((",", ": "), (",", ":")))
    parts = re.split(f"({'|'.join(map(re.escape, [_NAME, *spellings]))})", reply)
    names_first = all((cut == _NAME) == (at % 2 == 0) for at, cut in enumerate(parts[1::2]))
    return parts[::2] if names_first else []
