"""Hearing what argparse makes of the words."""

from __future__ import annotations

import sys
from argparse import Action, ArgumentError, ArgumentParser
from functools import partial, wraps
from types import FunctionType
from typing import Any

from .attempt import UNKNOWN, Attempt

_PARSING = {
    "parse_args",
    "parse_known_args",
    "parse_intermixed_args",
    "parse_known_intermixed_args",
}


def install(attempt: Attempt) -> None:
    parsing: list[ArgumentParser] = []  # It holds a parser, and the subparsers that it has called.

    def report(parser: Any, message: str, *more: Any) -> None:
        if parsing or attempt.names_unrecognized(message):
            attempt.refuse(lambda: message)
        type(parser).error(parser, message, *more)

    def watch(parse: Any) -> Any:
        @wraps(parse)
        def watched(parser: Any, *args: Any, **options: Any) -> Any:
            given = args[0] if args else options.get("args")
            words, given = attempt.words, sys.argv[1:] if given is None else list(given)
            if not parsing:
                if not _are_from(given, words):  # A library may parse a list of its own.
                    return parse(parser, *args, **options)
                attempt.reach_parser()
            parser.error = partial(report, parser)
            parsing.append(parser)
            try:
                result = parse(parser, *args, **options)
            except ArgumentError as error:  # The parser has `exit_on_error=False`.
                attempt.refuse(error.__str__)
                raise
            finally:
                parsing.pop()
            attempt.unrecognized = result[1] if isinstance(result, tuple) else ()
            # Words that a parser leaves over, or is not shown, are for a later one.
            is_first_part = len(given) < len(words) and given == words[: len(given)]
            if not (parsing or attempt.unrecognized or is_first_part):
                if attempt.error:
                    attempt.give_up("its parser passes over an error")
                attempt.accept()
            return result

        return watched

    def watch_subclass(cls: Any, /, **options: Any) -> None:
        """A subclass may parse without calling the method that it overrides."""
        if isinstance(vars(cls).get("parse_args"), FunctionType):
            cls.parse_args = watch(cls.parse_args)
        super(ArgumentParser, cls).__init_subclass__(**options)

    for name in _PARSING:
        setattr(ArgumentParser, name, watch(getattr(ArgumentParser, name)))
    ArgumentParser.__init_subclass__ = classmethod(watch_subclass)  # type: ignore[assignment]
    for name in ("_get_value", "_check_value"):
        setattr(ArgumentParser, name, _sparing_unknown(getattr(ArgumentParser, name)))


def _are_from(given: list[str], words: list[str]) -> bool:
    """A program may rewrite some of its words before it parses them."""
    return given == words or not {*map(_plain, given)}.isdisjoint(map(_plain, words))


def _plain(word: object) -> str:
    return str(word).partition("=")[0].replace("_", "-")


def _sparing_unknown(judge: Any) -> Any:
    def judge_if_known(parser: ArgumentParser, action: Action, value: Any) -> Any:
        is_unknown = isinstance(value, str) and (UNKNOWN in value or ascii(UNKNOWN)[1:-1] in value)
        return value if is_unknown else judge(parser, action, value)

    return judge_if_known
