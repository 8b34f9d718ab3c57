"""Resolves the rule names in settings, comments and baselines, including those of past releases."""

from collections.abc import Iterable

from runthrough.check.rules.registry import GROUPS, RULES
from runthrough.errors import UsageError
from runthrough.spelling import near_miss

# Each name maps to the other rules that now report faults which it once did. A name that is still
# a rule's has been split. A name with no successor has been deleted.
SUCCESSORS: dict[str, tuple[str, ...]] = {
    "address-as-model": ("unknown-name",),
    "conflict-marker": ("placeholder",),
    "container-name": ("unknown-name",),
    "container-path-on-host": ("wrong-mount",),
    "context-too-short": (),
    "contradicting-label": (),
    "copied-block": ("prose-model",),
    "directive": ("unknown-path",),
    "extra-dashes": ("misspelt-flag",),
    "incomplete-request": ("refused-parameter",),
    "joined-commands": ("stray-argument",),
    "lost-setting": (),
    "malformed-url": ("wrong-endpoint",),
    "misplaced-flag": ("stray-argument",),
    "missing-block": (),
    "missing-device": (),
    "missing-draft": ("unused-draft",),
    "missing-path": ("unknown-path", "deleted-path", "clone-not-entered", "broken-alternative"),
    "missing-value": ("incomplete-command", "misspelt-name"),
    "misspelt-field": ("refused-parameter",),
    "misspelt-flag": ("misspelt-name",),
    "model-link": (),
    "model-name": ("misspelt-name", "broken-alternative"),
    "module-or-script": ("misspelt-program",),
    "one-system-only": ("no-server",),
    "outside-mount": ("wrong-mount",),
    "port-in-use": ("wrong-port",),
    "powershell-quoting": (),
    "prose-precision": ("prose-setting",),
    "read-only-mount": ("wrong-mount",),
    "refused-parameter": ("broken-alternative",),
    "repeated-flag": ("wrong-value",),
    "run-together": ("misspelt-flag", "misspelt-name"),
    "speculative-config": ("removed-flag",),
    "splitting-substitution": (),
    "stale-output": (),
    "stranded-options": (),
    "text-in-command": ("stray-argument",),
    "too-few-gpus": (),
    "undocumented-variable": ("misspelt-name",),
    "unexpanded-variable": ("unset-variable",),
    "unexported-variable": ("unset-variable",),
    "unpublished-port": ("wrong-port",),
    "unreachable-host": ("no-server",),
    "unserved-config": (),
    "wrong-continuation": ("foreign-syntax",),
    "wrong-endpoint": ("broken-alternative",),
    "wrong-mount": ("unknown-path", "broken-alternative"),
    "wrong-port": ("no-server", "misspelt-name", "broken-alternative"),
}


def covered_by(name: str) -> set[str]:
    """Returns the rules that may now report a fault which was accepted under this name."""
    direct = {name, *SUCCESSORS.get(name, ())} & RULES.keys()
    return direct.union(*(SUCCESSORS.get(each, ()) for each in direct if name not in RULES))


def rules_named(names: Iterable[str]) -> set[str]:
    """Returns the rules that these names select. A group's name stands for all of its rules."""
    rules: set[str] = set()
    for name in names:
        chosen = {rule.name for rule in RULES.values() if name in (rule.name, rule.group, "all")}
        if not chosen and name not in SUCCESSORS:
            meant = near_miss(name, [*RULES, *GROUPS])
            advice = f"did you mean `{meant}`?" if meant else "see `runthrough check --list-rules`"
            raise UsageError(f"unknown rule `{name}`; {advice}")
        rules.update(chosen or SUCCESSORS[name])
    return rules
