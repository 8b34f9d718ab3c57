"""Hearing what click makes of the words. typer has a copy of click of its own."""

from __future__ import annotations

import inspect
from contextlib import suppress
from importlib import import_module
from typing import Any

from .attempt import UNKNOWN, Attempt


def install(attempt: Attempt) -> None:
    for package in ("click", "typer._click"):
        with suppress(ImportError):
            _hook(import_module(f"{package}.core"), import_module(f"{package}.exceptions"), attempt)


def _hook(core: Any, exceptions: Any, attempt: Attempt) -> None:
    handle_value = core.Parameter.handle_parse_result
    make_context, make_error = core.Context.__init__, exceptions.UsageError.__init__

    def invoke(command: Any, context: Any) -> None:
        if context.invoked_subcommand:
            return  # A group's own function is work too.
        if context.args or context.ignore_unknown_options:
            attempt.give_up("it hands on the words that it does not know")
        attempt.accept()

    def handle_known_value(parameter: Any, context: Any, values: Any, rest: Any) -> Any:
        value = values.get(parameter.name)
        if ascii(UNKNOWN)[1:-1] in ascii([value, parameter.resolve_envvar_value(context)]):
            context.params[parameter.name] = value
            return value, rest
        try:
            return handle_value(parameter, context, values, rest)
        except exceptions.MissingParameter:
            has_defaults = _group_uses(context.parent, "default_map")
            if not (parameter.envvar or context.auto_envvar_prefix or has_defaults):
                raise
            attempt.error = None  # The reader may have the value from there.
            return None, rest
        except exceptions.UsageError:
            if parameter.callback and _group_uses(context.parent, "obj", "ensure_object", "meta"):
                attempt.give_up("its check of a value may need what its group's function sets")
            raise

    def begin_context(context: Any, *args: Any, **options: Any) -> None:
        attempt.reach_parser()
        make_context(context, *args, **options)

    def note_error(error: Any, *args: Any, **options: Any) -> None:
        make_error(error, *args, **options)

        def message() -> str:
            """The error is complete only once it has been raised."""
            if isinstance(error, exceptions.NoSuchOption):
                attempt.unrecognized = [error.option_name]
            return str(error.format_message())

        attempt.refuse(message)

    core.Context.__init__ = begin_context
    exceptions.UsageError.__init__ = note_error
    core.Command.invoke = invoke
    core.Parameter.handle_parse_result = handle_known_value


def _group_uses(group: Any, *names: str) -> bool:
    """Returns whether a group's function, which is not run, would have used any of these."""
    if group is None:
        return False
    code = getattr(inspect.unwrap(group.command.callback), "__code__", None)
    is_used = code is not None and any(name in code.co_names for name in names)
    return is_used or _group_uses(group.parent, *names)
