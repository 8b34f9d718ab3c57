"""Noting the variables that a program reads as it is imported, which happens only once."""

from __future__ import annotations

import os
from typing import Any

from .attempt import Attempt, is_importing


def install(attempt: Attempt) -> None:
    environment: Any = type(os.environ)
    read = environment.__getitem__

    def noted(variables: Any, name: Any) -> Any:
        if name not in attempt.imported_with and is_importing():
            attempt.imported_with[name] = attempt.variables.get(name)
        return read(variables, name)

    environment.__getitem__ = noted
