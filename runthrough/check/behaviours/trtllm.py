"""TensorRT-LLM's server takes its draft from a YAML file, and from no flag."""

from typing import Any

from runthrough.check.behaviours.serving import load, start
from runthrough.check.context import CommandContext
from runthrough.check.facts import Call
from runthrough.programs.arguments import UNKNOWN, Argument, read_yaml
from runthrough.programs.messages import code
from runthrough.programs.models import Draft
from runthrough.programs.refusals import Refusal
from runthrough.programs.speculation import method_refusals

_DRAFT_KEYS = ("speculative_model", "speculative_model_dir")


def serve(context: CommandContext, call: Call) -> None:
    server, file = load(context, call), call.value("--config")
    server.draft = None
    server.draft_known &= "--set" not in call.given
    if file:
        settings = read_yaml("\n".join(line.text for line in context.lines_of(file.text) or ()))
        if settings is None:
            server.draft_known = False
        elif isinstance(config := settings.get("speculative_config"), dict):
            server.draft, server.draft_known = _draft_in(context, call, file, config), True
    start(context, server)


def front(context: CommandContext, call: Call) -> None:
    """These commands take their port from a file."""
    context.listen()


def _draft_in(context: CommandContext, call: Call, file: Argument, config: dict[str, Any]) -> Draft:
    traits, method = call.program.speculation, str(config.get("decoding_type")).upper()
    source = next((str(config[key]) for key in _DRAFT_KEYS if key in config), None)
    if "decoding_type" in config and UNKNOWN not in method:
        context.refuse(method_refusals(call.program, method, file))
    if method in traits.need_a_model and source is None:
        message = f"{code(file.text)} names no draft model, which {code(method)} needs"
        context.refuse(Refusal("speculative-config", file, message, f"add `{_DRAFT_KEYS[0]}`"))
    plain = None if UNKNOWN in method else traits.plain(method)
    return Draft(plain, source, file.span, is_stated=True)
