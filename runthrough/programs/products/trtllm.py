"""TensorRT-LLM: its server takes a draft from a YAML file, and from no flag."""

from dataclasses import replace
from typing import Any

from runthrough.programs.arguments import UNKNOWN, Argument
from runthrough.programs.effects import Effects, Listen, Machine, Refuse, Serve
from runthrough.programs.invocation import Invocation
from runthrough.programs.messages import code
from runthrough.programs.models import Draft
from runthrough.programs.serving import serve
from runthrough.programs.speculation import method_refusals

_DRAFT_KEYS = ("speculative_model", "speculative_model_dir")


def run(invocation: Invocation, machine: Machine) -> Effects:
    file = invocation.value("--config")
    settings = _settings(file, machine) if file else {}
    config, draft = (settings or {}).get("speculative_config"), None
    if file and isinstance(config, dict):
        traits, method = (
            invocation.program.speculation,
            str(config.get("decoding_type")).upper(),
        )
        source = next((str(config[key]) for key in _DRAFT_KEYS if key in config), None)
        if "decoding_type" in config and UNKNOWN not in method:
            yield from method_refusals(invocation.program, method, file)
        if method in traits.need_a_model and source is None:
            message = f"{code(file.text)} names no draft model, which {code(method)} needs"
            yield Refuse("speculative-config", file, message, f"add `{_DRAFT_KEYS[0]}`")
        plain = None if UNKNOWN in method else traits.plain(method)
        draft = Draft(plain, source, file.span, is_stated=True)
    for effect in serve(invocation, machine):
        if isinstance(effect, Serve):
            is_known = (
                effect.draft_known and settings is not None and "--set" not in invocation.given
            )
            yield replace(effect, draft=draft, draft_known=is_known or draft is not None)
        else:
            yield effect


def front(invocation: Invocation, machine: Machine) -> Effects:
    """These take their port from a file."""
    yield Listen(None)


def _settings(file: Argument, machine: Machine) -> dict[str, Any] | None:
    import yaml  # slow, and few commands have such a file

    try:
        text = "\n".join(line.text for line in machine.text_of(file.text) or ())
        settings = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        return None
    return settings if isinstance(settings, dict) else None
