"""The rules. Each is one small function, and its docstring is its entry in the manual."""

# Importing a module registers its rules.
from runthrough.rules import (  # noqa: F401
    addresses,
    bodies,
    containers,
    draft_requests,
    fences,
    foreign_syntax,
    leftovers,
    mounts,
    options,
    page,
    paths,
    prose_hardware,
    prose_models,
    prose_numbers,
    prose_settings,
    requests,
    shell,
    speculation,
    systems,
    typos,
    variables,
    versions,
)
from runthrough.rules.registry import RULES, Fault, Rule

__all__ = ["RULES", "Fault", "Rule"]
