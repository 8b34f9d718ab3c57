"""The rules. Each is one small function, and its docstring is its entry in the manual."""

# Importing a module registers its rules.
from runthrough.check.rules import (  # noqa: F401
    addresses,
    bodies,
    command_lines,
    containers,
    draft_requests,
    evidence,
    fences,
    flag_not_in_help,
    foreign_syntax,
    hub,
    leftovers,
    mounts,
    names,
    options,
    page,
    paths,
    prose_hardware,
    prose_models,
    prose_numbers,
    prose_settings,
    refused_command,
    requests,
    shell,
    slips,
    speculation,
    systems,
    typos,
    unused_draft,
    variables,
    versions,
)
from runthrough.check.rules.registry import RULES, Fault, Rule

__all__ = ["RULES", "Fault", "Rule"]
