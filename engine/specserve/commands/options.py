"""Options and value types that several subcommands share."""

import argparse
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from specserve.files import Json

Number = TypeVar("Number", int, float)


def between(low: Number, high: Number) -> Callable[[str], Number]:
    def number(text: str) -> Number:
        value = type(low)(text)
        if not low <= value <= high:
            raise argparse.ArgumentTypeError(f"{text} is not between {low} and {high}")
        return value

    return number


def path(text: str) -> Path:
    return Path(text).expanduser()


def output_folder(text: str) -> Path:
    """Checked now, since the first write may come after minutes of work."""
    folder = path(text)
    if file := next(filter(os.path.isfile, (folder, *folder.parents)), None):
        raise argparse.ArgumentTypeError(f"{file} is a file; give a folder")
    return folder


def output_file(text: str) -> Path:
    file = path(text)
    if os.path.isdir(file):  # noqa: PTH112  Path.is_dir raises where access is denied.
        raise argparse.ArgumentTypeError(f"{file} is a folder; give a file's name")
    return output_folder(str(file.parent)) / file.name


def add_device(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument(
        "--target_device",
        default=default,
        metavar="DEVICE",
        help="CPU, CUDA, CUDA:N, or AUTO for CUDA where there is one (default: %(default)s)",
    )


def add_config_formats(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config_format",
        default="auto",
        metavar="NAME",
        help="auto (default), hf, or the name of a plugin",
    )
    parser.add_argument(
        "--draft_config_format",
        metavar="NAME",
        help="the same for the draft (default: the model's)",
    )


def add_prompts(parser: argparse.ArgumentParser, required: bool = False) -> None:
    parser.add_argument(
        "--prompts",
        required=required,
        type=path,
        metavar="FILE",
        help="your own: chat requests in JSONL, an OpenAI batch file, or a prompt on each line",
    )


def add_reply(parser: argparse.ArgumentParser, max_tokens: str, temperature: str) -> None:
    """The arguments say what the defaults are."""
    parser.add_argument(
        "--max_tokens",
        type=between(1, 10**6),
        metavar="N",
        help=f"the cap on each reply (default: {max_tokens})",
    )
    parser.add_argument(
        "--temperature",
        type=between(0.0, 2.0),
        help=f"of each request; 0 is greedy (default: {temperature})",
    )


def add_request(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--base_url",
        default="http://127.0.0.1:8000/v1",
        metavar="URL",
        help="the server, with its /v1 or /v3 (default: %(default)s)",
    )
    add("--model_name", metavar="NAME", help="default: the first that the server lists")
    add("--extra_body", type=_json_object, metavar="JSON", help="more fields for each request")
    add(
        "--api_key",
        default=os.environ.get("SPECSERVE_API_KEY"),
        metavar="KEY",
        help="default: $SPECSERVE_API_KEY",
    )


def _json_object(text: str) -> Json:
    try:
        value = json.loads(text)
    except ValueError:
        value = None
    if not isinstance(value, dict):
        raise argparse.ArgumentTypeError(f"{text} is not a JSON object")
    return value
