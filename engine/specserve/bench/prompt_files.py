"""Files of prompts: chat requests in JSON, an OpenAI batch file, or plain text."""

import json
import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from specserve.errors import SpecserveError
from specserve.files import Json, read_text
from specserve.server.schema import ChatBody, CompletionBody, Message

log = logging.getLogger(__name__)
MAX_MEGABYTES = 256  # OpenAI takes batch files of up to 200.
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
TABLE_SUFFIXES = (".csv", ".tsv")
OPENS_A_REQUEST = re.compile(r'[\s\[]*\{(.*|[^{]*)"(messages|prompt|body|role)"\s*:')
SPACE = re.compile(r"[\s\ufeff]*")  # Files that were joined keep their byte order marks.
RECORD = re.compile(r"""\[?\{\s*["']\w+["']\s*:.*\}\]?,?""")
HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")
# The measurement sets the first three. The others are labels, and change no reply.
NOT_SENT = {"model", "stream", "stream_options", "id", "custom_id", "metadata", "store"}
KNOWN_FIELDS = {*ChatBody.model_fields, *CompletionBody.model_fields}


@dataclass(frozen=True)
class Prompt:
    body: Json  # With `messages`; or with `prompt`, for a text completion.
    place: str  # Its file and line, for errors.


def read_requests(path: Path) -> list[Prompt]:
    if path.is_file() and path.stat().st_size > MAX_MEGABYTES * 10**6:
        raise SpecserveError(f"{path} is larger than {MAX_MEGABYTES} MB; a sample of it is enough")
    text = read_text(path)
    if path.suffix.lower() in JSON_SUFFIXES or OPENS_A_REQUEST.match(text):
        prompts = [Prompt(_body(value, place), place) for value, place in _records(text, path)]
    else:
        prompts = _lines(text, path)
    if not prompts:
        raise SpecserveError(f"{path} has no prompts; put one on each line")
    unknown = {field for each in prompts for field in each.body} - KNOWN_FIELDS - NOT_SENT
    for message in (message for each in prompts for message in each.body.get("messages", [])):
        for field in message.keys() - Message.model_fields.keys():
            if message.pop(field) is not None:
                unknown.add(f"messages[].{field}")
    if unknown:
        log.warning("%s: not sent, as no known request field: %s", path, ", ".join(sorted(unknown)))
    if answered := [each.body["messages"] for each in prompts if _is_answered(each.body)]:
        log.info("%s: %d chats end with a reply, which is left out", path, len(answered))
        for messages in answered:
            messages.pop()
    sent = KNOWN_FIELDS - NOT_SENT
    return [Prompt({k: v for k, v in p.body.items() if k in sent}, p.place) for p in prompts]


def _lines(text: str, path: Path) -> list[Prompt]:
    if "\0" in text:
        raise SpecserveError(f"{path} is not text; unpack it, or save it as JSONL or plain text")
    if path.suffix.lower() in TABLE_SUFFIXES:
        log.warning("%s: columns are not read, so each whole line is a prompt", path)
    # Not splitlines(): it also splits at separators that come with text pasted from documents.
    lines = [line.strip().lstrip("\ufeff") for line in re.split("[\r\n]", text)]
    if at := next((at for at, line in enumerate(lines, 1) if RECORD.fullmatch(line)), None):
        advice = "if the file holds requests in JSON, end its name with .jsonl"
        log.warning("%s, line %d looks like JSON, but is sent as text; %s", path, at, advice)
    return [Prompt(_chat(line), f"{path}, line {at}") for at, line in enumerate(lines, 1) if line]


def _records(text: str, path: Path) -> Iterator[tuple[object, str]]:
    """JSON values one after another, on one line each or on many. A list stands for its items."""
    decoder, end, start, line = json.JSONDecoder(strict=False), 0, 0, 1
    while (space := SPACE.match(text, end)) and space.end() < len(text):
        line, start = line + text.count("\n", start, space.end()), space.end()
        place = f"{path}, line {line}"
        try:
            value, end = decoder.raw_decode(text, start)
            half = HALF_A_CHARACTER.search(json.dumps(value, ensure_ascii=False))
        except (ValueError, RecursionError) as error:
            raise SpecserveError(f"{place}: not valid JSON: {error}") from error
        if half:
            problem = f"{json.dumps(half[0])} is half of a character, as when an emoji is cut off"
            raise SpecserveError(f"{place}: {problem}; remove it")
        if isinstance(value, list) and not _are_messages(value):
            yield from ((item, f"{place}, item {at}") for at, item in enumerate(value, 1))
        else:
            yield value, place


def _body(record: object, place: str) -> Json:
    if isinstance(record, str):
        return _chat(record)
    if _are_messages(record):
        record = {"messages": record}
    url = "/v1/chat/completions"
    if isinstance(record, dict) and "body" in record:
        record, url = record["body"], str(record.get("url") or url)
    if not (url := url.rstrip("/")).endswith("/completions"):
        raise SpecserveError(f"{place}: {url} cannot be measured, only chat and text completions")
    if not isinstance(record, dict):
        raise SpecserveError(f"{place}: a request must be a JSON object")
    body = {field: _as_whole(value) for field, value in record.items() if value is not None}
    if "messages" not in body and _are_messages(body.get("prompt")):
        body["messages"] = body["prompt"]
    if "messages" not in body and isinstance(body.get("prompt"), str):
        body |= _chat(body["prompt"]) if url.endswith("/chat/completions") else {}
    elif not _are_messages(body.get("messages")):
        raise SpecserveError(
            f'{place}: a request needs "messages", a list of objects with "role" and "content", '
            f'or "prompt", one string; this one has {", ".join(body)[:200] or "no fields"}'
        )
    if "messages" in body:
        body.pop("prompt", None)
        for message in body["messages"]:
            message["role"] = str(message["role"]).strip().lower()
    if "max_completion_tokens" in body:
        body["max_tokens"] = body.pop("max_completion_tokens")
    if type(cap := body.get("max_tokens", 1)) is not int or cap < 1:
        raise SpecserveError(f"{place}: max_tokens must be a whole number above 0, not {cap!r}")
    return body


def _as_whole(value: object) -> Any:
    """pandas writes 20 as 20.0 in a column that has gaps."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _is_answered(body: Json) -> bool:
    """As in a log, or in a file for fine-tuning."""
    messages = body.get("messages", [])
    return len(messages) > 1 and messages[-1]["role"] == "assistant"


def _are_messages(value: object) -> bool:
    if not isinstance(value, list) or not value:
        return False
    return all(isinstance(each, dict) and "role" in each for each in value)


def _chat(text: str) -> Json:
    return {"messages": [{"role": "user", "content": text}]}
