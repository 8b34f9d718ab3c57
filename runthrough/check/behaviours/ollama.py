"""Ollama has one server, which its installer usually starts. Its other commands talk to that."""

import posixpath
import re

from runthrough.check.behaviours.serving import new_server, start
from runthrough.check.context import CommandContext
from runthrough.check.facts import Call, Server
from runthrough.programs.arguments import UNKNOWN, Argument, literal, to_integer
from runthrough.programs.models import Draft, method_named_by
from runthrough.programs.refusals import Refusal

_DEFAULT_PORT = "11434"
_INSTRUCTION = re.compile(r"""\s*(from|draft)\s+"?([^\s"]+)""", re.IGNORECASE)


def serve(context: CommandContext, call: Call) -> None:
    start(context, new_server(context, call, literal(_port(context), call.span)))


def use(context: CommandContext, call: Call) -> Server:
    """A command that talks to the server shows that one is listening."""
    port = to_integer(_port(context))
    return context.listen((port,) if port else None)


def create(context: CommandContext, call: Call) -> None:
    """A Modelfile names a draft with `DRAFT`, or turns on the model's own with a parameter."""
    server, file = use(context, call), call.value("--file")
    lines = context.lines_of(file.text if file else "Modelfile")
    if not lines:
        return
    given = {
        found[1].upper(): literal(found[2], line.span_of(found[2]))
        for line in lines
        if (found := _INSTRUCTION.match(line.text))
    }
    base, draft = given.get("FROM"), given.get("DRAFT")
    if draft:
        _check_draft(context, base, draft)
        server.draft = Draft(method_named_by(draft.text), draft.text, draft.span)
        server.draft_known = True
        return
    if option := call.given.get("--draft-quantize"):
        message = "`--draft-quantize` needs a `DRAFT` in the Modelfile"
        context.refuse(Refusal("incomplete-command", option, message, "name the draft there"))
    is_local = base is not None and base.text.startswith(
        (".", "/")
    )  # A pulled one may have a draft.
    server.draft_known = is_local and not any("draft_num_predict" in line.text for line in lines)


def _check_draft(context: CommandContext, base: Argument | None, draft: Argument) -> None:
    if base and draft.known and posixpath.normpath(base.text) == posixpath.normpath(draft.text):
        message = "`DRAFT` names the model itself"
        context.refuse(Refusal("wrong-draft", draft, message, "name its draft", base))
    elif re.fullmatch(r"[\w./-]{2,}:[\w.-]+", draft.text):
        message = "`DRAFT` takes a file or a folder, and not the name of a pulled model"
        context.refuse(Refusal("wrong-draft", draft, message, "give the draft's path"))


def _port(context: CommandContext) -> str:
    address = context.variable("OLLAMA_HOST") or ""
    port = address.rstrip("/").rpartition(":")[2]
    return UNKNOWN if UNKNOWN in address else port if port.isdigit() else _DEFAULT_PORT
