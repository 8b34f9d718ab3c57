"""Text to tokens and back, and the model's chat template."""

import json
import re
from datetime import datetime
from pathlib import Path
from typing import NoReturn

import jinja2
import tokenizers
from jinja2.ext import Extension
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

from specserve.errors import RequestError, SpecserveError
from specserve.files import Json, read_optional_json, read_text

TOKENIZER_FILES = (
    "tokenizer.json",
    "tokenizer_config.json",
    "chat_template.jinja",
    "chat_template.json",
)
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
        self._template = _chat_template(folder, settings)
        self.vocabulary: dict[str, int] = self._inner.get_vocab()
        self._added = set(self._inner.get_added_tokens_decoder())
        self.size = max(self.vocabulary.values()) + 1
        self.end_token = self.vocabulary.get(self._special.get("eos_token", ""))

    @property
    def special_tokens(self) -> dict[str, int]:
        """Those that `decode` skips."""
        added = self._inner.get_added_tokens_decoder()
        return {token.content: number for number, token in added.items() if token.special}

    @property
    def has_chat_template(self) -> bool:
        return self._template is not None

    def encode(self, text: str, add_special_tokens: bool = True) -> list[int]:
        # The batch form lets other threads run meanwhile.
        (encoding,) = self._inner.encode_batch([text], add_special_tokens=add_special_tokens)
        return list(encoding.ids)

    def decode(self, tokens: list[int], skip_special_tokens: bool = True) -> str:
        return str(self._inner.decode(tokens, skip_special_tokens=skip_special_tokens))

    def token_bytes(self, token: int) -> bytes:
        """What one token stands for, which may be only part of a character."""
        piece: str = self._inner.id_to_token(token) or ""
        if token in self._added:
            return piece.encode()
        if isinstance(self._inner.decoder, tokenizers.decoders.ByteLevel):
            return bytes(BYTE_OF_LETTER[letter] for letter in piece)
        if byte := re.fullmatch(r"<0x([0-9A-F]{2})>", piece):
            return bytes.fromhex(byte[1])
        return piece.replace("\u2581", " ").encode()

    def encode_chat(self, messages: list[Json], variables: Json | None = None) -> list[int]:
        return self.encode(self.render_chat(messages, variables), add_special_tokens=False)

    def render_chat(self, messages: list[Json], variables: Json | None = None) -> str:
        """The conversation, up to the point where the assistant's reply starts."""
        if self._template is None:
            problem = "messages cannot be used, as this model has no chat template"
            raise RequestError(f"{problem}; use /v1/completions", "messages")
        given = {"messages": messages, "add_generation_prompt": True}
        try:
            return self._template.render(self._special | (variables or {}) | given)
        except Exception as error:  # A template is a program, and can fail in any way.
            problem = f"the chat template failed: {error}; send messages in a form that it takes"
            raise RequestError(problem, "messages") from error


class _GenerationTag(Extension):
    """`{% generation %}` marks the assistant's text for training. Here it changes nothing."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> jinja2.nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return jinja2.nodes.Scope(body, lineno=line)


def _chat_template(folder: Path, settings: Json) -> jinja2.Template | None:
    file = folder / "chat_template.jinja"
    source = read_text(file) if file.exists() else settings.get("chat_template")
    if source is None:  # Where a multimodal model may keep it
        source = read_optional_json(folder / "chat_template.json").get("chat_template")
    if isinstance(source, list) and all(isinstance(each, dict) for each in source):
        defaults = (each.get("template") for each in source if each.get("name") == "default")
        source = next(defaults, None)
    if source is None:
        return None
    if not isinstance(source, str):
        raise SpecserveError(f"the chat template in {folder} is not valid: it must be text")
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
