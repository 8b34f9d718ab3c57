"""Text to tokens and back, and the model's chat template."""

import json
import re
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import NoReturn

import jinja2
import tokenizers
from jinja2.ext import Extension
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

from specserve.errors import RequestError, SpecserveError
from specserve.files import Json, read_optional_json, read_text

TOOL_TEMPLATE_FILE = "additional_chat_templates/tool_use.jinja"
TOKENIZER_FILES = (
    "tokenizer.json",
    "tokenizer_config.json",
    "chat_template.jinja",
    "chat_template.json",
    TOOL_TEMPLATE_FILE,
)
THINK_START, THINK_END = "<think>", "</think>"
# Byte-level BPE spells printable bytes as themselves, and the others as letters from U+0100 on.
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
BYTE_OF_LETTER = {chr(byte): byte for byte in _PRINTABLE} | {
    chr(256 + index): byte for index, byte in enumerate(sorted(set(range(256)) - set(_PRINTABLE)))
}


class Tokenizer:
    def __init__(self, folder: Path) -> None:
        text = read_text(folder / "tokenizer.json")
        try:
            self._inner = tokenizers.Tokenizer.from_str(text)
        except Exception as error:  # The library raises nothing narrower.
            raise SpecserveError(f"cannot read {folder / 'tokenizer.json'}: {error}") from error
        self._inner.no_truncation()
        self._inner.no_padding()
        settings = read_optional_json(folder / "tokenizer_config.json")
        self._special = {
            key: token
            for key, value in settings.items()
            if key.endswith("_token")
            and isinstance(token := value.get("content") if isinstance(value, dict) else value, str)
        }
        sources = _template_sources(folder, settings)
        self._templates = {name: _compile(source, folder) for name, source in sources.items()}
        self.vocabulary: dict[str, int] = self._inner.get_vocab()
        self.can_think = THINK_END in self.vocabulary or any(
            THINK_START in source or THINK_END in source for source in sources.values()
        )
        self.added_tokens = frozenset(self._inner.get_added_tokens_decoder())
        self.size = max(self.vocabulary.values()) + 1
        self.end_token = self.vocabulary.get(self._special.get("eos_token", ""))

    @cached_property
    def special_tokens(self) -> dict[str, int]:
        """Those that `decode` skips."""
        added = self._inner.get_added_tokens_decoder()
        return {token.content: number for number, token in added.items() if token.special}

    @property
    def has_chat_template(self) -> bool:
        return "default" in self._templates

    def encode(self, text: str, add_special_tokens: bool = True) -> list[int]:
        # The batch form lets other threads run meanwhile.
        (encoding,) = self._inner.encode_batch([text], add_special_tokens=add_special_tokens)
        return list(encoding.ids)

    def decode(self, tokens: list[int], skip_special_tokens: bool = True) -> str:
        return str(self._inner.decode(tokens, skip_special_tokens=skip_special_tokens))

    def token_bytes(self, token: int) -> bytes:
        """What one token stands for, which may be only part of a character."""
        piece: str = self._inner.id_to_token(token) or ""
        if token in self.added_tokens:
            return piece.encode()
        if isinstance(self._inner.decoder, tokenizers.decoders.ByteLevel):
            return bytes(BYTE_OF_LETTER[letter] for letter in piece)
        if byte := re.fullmatch(r"<0x([0-9A-F]{2})>", piece):
            return bytes.fromhex(byte[1])
        return piece.replace("\u2581", " ").encode()

    def encode_chat(self, messages: list[Json], variables: Json | None = None) -> list[int]:
        return self.encode(self.render_chat(messages, variables), add_special_tokens=False)

    def render_chat(
        self, messages: list[Json], variables: Json | None = None, field: str = "messages"
    ) -> str:
        """Returns the conversation, up to the start of the reply. An error blames `field`."""
        variables, template = variables or {}, self._templates.get("default")
        # The default template would drop earlier calls, even if no tools are offered now.
        uses_tools = "tools" in variables or any("tool_calls" in each for each in messages)
        if uses_tools and "tool_use" in self._templates:
            variables, template = {"tools": []} | variables, self._templates["tool_use"]
        if template is None:
            problem = f"{field} cannot be used, as this model has no chat template"
            raise RequestError(f"{problem}; use /v1/completions", field)
        given = {"messages": messages, "add_generation_prompt": True}
        try:
            return template.render(self._special | variables | given)
        except Exception as error:  # A template is a program, and can fail in any way.
            problem = f"the chat template failed: {error}; send {field} in a form that it takes"
            raise RequestError(problem, field) from error


class _GenerationTag(Extension):
    """`{% generation %}` marks the assistant's text for training. Here it changes nothing."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> jinja2.nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return jinja2.nodes.Scope(body, lineno=line)


def _template_sources(folder: Path, settings: Json) -> dict[str, str]:
    """Returns the templates named `default` and `tool_use`, if the model has them."""
    file = folder / "chat_template.jinja"
    source = read_text(file) if file.exists() else settings.get("chat_template")
    if source is None:  # Where a multimodal model may keep it
        source = read_optional_json(folder / "chat_template.json").get("chat_template")
    named = {"default": source}
    if isinstance(source, list) and all(isinstance(each, dict) for each in source):
        named = {str(each.get("name")): each.get("template") for each in source}
    if (folder / TOOL_TEMPLATE_FILE).exists():
        named["tool_use"] = read_text(folder / TOOL_TEMPLATE_FILE)
    found = {
        name: text for name in ("default", "tool_use") if (text := named.get(name)) is not None
    }
    if not all(isinstance(text, str) for text in found.values()):
        raise SpecserveError(f"the chat template in {folder} is not valid: it must be text")
    return found


def _compile(source: str, folder: Path) -> jinja2.Template:
    sandbox = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols", _GenerationTag]
    )
    sandbox.globals["raise_exception"] = _raise
    sandbox.globals["strftime_now"] = lambda pattern: datetime.now().strftime(pattern)
    sandbox.globals.update(tools=None, documents=None)  # Defined, as transformers has them.
    sandbox.filters["tojson"] = lambda value, indent=None, **options: json.dumps(
        value, indent=indent, **{"ensure_ascii": False} | options
    )
    try:
        return sandbox.from_string(source)
    except jinja2.TemplateError as error:
        raise SpecserveError(f"the chat template in {folder} is not valid: {error}") from error


def _raise(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)
