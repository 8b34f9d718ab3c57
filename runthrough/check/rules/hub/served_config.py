"""The config that a server would use: the model's own, with what the command changes in it."""

import re
from collections.abc import Collection

from runthrough.check.analysis import PageAnalysis
from runthrough.check.facts import Call, Deployment
from runthrough.models.files import Json, ModelFiles, with_decoder_on_top
from runthrough.programs.arguments import UNKNOWN, read_json

_EDITS = ("config.json", "params.json", ".safetensors", '"rope_', '"max_position_embeddings"')


def served_config(analysis: PageAnalysis, deployment: Deployment, files: ModelFiles) -> Json:
    """Returns an empty config if the page may have changed it in a way that is unknown."""
    call, overrides = deployment.call, _overrides(deployment.call)
    is_hidden = call.open_ended or call.role("settings") or may_be_changed(analysis, deployment)
    if overrides is None or is_hidden or has_flag(call, call.program.hub.other_config_flags):
        return {}
    return files.decoder_config() | overrides | with_decoder_on_top(overrides)


def has_flag(call: Call, flags: Collection[str]) -> bool:
    return any(option.flag in flags or option.written in flags for option in call.options)


def _overrides(call: Call) -> Json | None:
    """Returns None if any cannot be read."""
    overrides: Json = {}
    for option in call.role_options("config_overrides"):
        text = option.values[0].text if option.values else UNKNOWN
        value = read_json(text).value
        if UNKNOWN in text or "<" in text or not (option.key or isinstance(value, dict)):
            return None
        *parents, last = option.key.split(".")
        table = overrides
        for key in parents:
            table = table.setdefault(key, {})
            if not isinstance(table, dict):
                return None
        table |= {last: text if value is None else value} if option.key else value
    return overrides


def may_be_changed(analysis: PageAnalysis, deployment: Deployment) -> bool:
    """Returns whether the page may change a model's folder between its download and the server."""
    call, target = deployment.call, deployment.target
    between = range(target.line + 1, call.line)
    # The page may edit a file with a command, or show the reader what to add to it.
    lines = (line for block in analysis.page.blocks for line in block.lines)
    if any(mark in line.text for line in lines if line.number in between for mark in _EDITS):
        return True
    path = call.role("model_path") or call.role("source")
    folder = path.text.rstrip("/").rpartition("/")[2] if path else None
    commands = (words for world in analysis.worlds for words in world.unknown_commands)
    given = (word.text for words in commands for word in words[1:] if word.line in between)
    return any(folder in re.split(r"[/\\=]", text) for text in given)
