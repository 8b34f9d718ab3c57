"""The stand-in for a program that is described as serving a model."""

import json
from typing import Any

from runthrough.programs.exports import method_named_by
from runthrough.programs.servers import plain_method
from runthrough.standins.programs.api import Served
from runthrough.standins.programs.disk import Disk, is_local
from runthrough.standins.programs.errors import CannotRun, Refusal
from runthrough.standins.programs.flags import USAGE_ERROR, Flags
from runthrough.standins.programs.listening import listen
from runthrough.standins.programs.models import Model, load_model

_SPECULATION_KEYS = {
    "draft_method": "method",
    "draft_source": "model",
    "draft_tokens": "num_speculative_tokens",
}


def serve(flags: Flags, disk: Disk) -> None:
    source, folder = flags.role("source"), flags.role("model_path")
    if source and not folder and _names_folder(source, disk):
        folder = source
    if not (given := source or folder):
        if {"source", "model_path"} & flags.description.roles.keys():
            raise Refusal("no model is named", USAGE_ERROR)
        given = flags.role_or_default("name") or flags.description.name
    model = load_model(folder, disk) if folder else Model(given)
    disk.check_device(flags.role_or_default("device") or "")
    served = Served(_method(flags, disk, folder, model), flags.role("task") or model.task)
    names = flags.role_values("name") or [flags.role_or_default("name") or given]
    names += map(_adapter_name, flags.role_values("more_names"))
    if not flags.role_or_default("port"):
        raise CannotRun(f"the description of {flags.description.name} gives it no default port")
    listen(flags, disk, lambda: dict.fromkeys(names, served))


def method_of_draft(written: str, folder: str, model: Model, disk: Disk) -> str:
    """A relative draft path starts at the model's folder, where `.` is its own MTP head."""
    path = disk.absolute(written, disk.absolute(folder))
    if path != disk.absolute(folder):
        return method_named_by(load_model(path, disk, "draft").source) or "fast_draft"
    if model.lists_all_files and model.method != "mtp":
        raise Refusal(f"the model in {disk.about(folder)} was exported without an MTP head")
    return "mtp"


def _names_folder(source: str, disk: Disk) -> bool:
    """`a/b` is a hub id, unless there is a folder `a`."""
    return is_local(source) or disk.find(source.partition("/")[0]).is_dir()


def _method(flags: Flags, disk: Disk, folder: str | None, model: Model) -> str | None:
    config = _speculative_config(flags)
    count = config.get("num_speculative_tokens", 1)
    if not str(count).isdigit() or not int(count):
        raise Refusal(f"`num_speculative_tokens` must be above 0, not `{count}`", USAGE_ERROR)
    named = plain_method(str(config["method"])) if config.get("method") else None
    draft = flags.role("draft_path") or str(config.get("model") or "")
    if draft and folder and "draft_path" in flags.description.roles:
        loaded = method_of_draft(draft, folder, model, disk)
        return named or loaded
    if draft and _names_folder(draft, disk):
        draft = load_model(draft, disk, "draft").source
    if draft:
        return named or method_named_by(draft) or "fast_draft"
    return named or (model.method if model.loads_draft else None)


def _speculative_config(flags: Flags) -> dict[str, Any]:
    """From JSON, dotted keys or separate flags."""
    config: dict[str, Any] = {}
    for option in flags.role_options("speculative_config"):
        text = option.values[0].text
        try:
            config |= {option.key: text} if option.key else json.loads(text)
        except (ValueError, TypeError) as error:
            raise Refusal(f"`{option.written}` takes a JSON object", USAGE_ERROR) from error
    separate = {key: flags.role(role) for role, key in _SPECULATION_KEYS.items()}
    return config | {key: value for key, value in separate.items() if value}


def _adapter_name(text: str) -> str:
    """`name=path`, or JSON with a `name`."""
    try:
        return str(json.loads(text)["name"])
    except (ValueError, KeyError, TypeError):
        return text.partition("=")[0]
