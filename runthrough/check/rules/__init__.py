"""The rules. Each folder is a group, and each rule is a file whose docstring is its manual page."""

from importlib import import_module
from pkgutil import iter_modules

from runthrough.check.rules.names import covered_by, rules_named
from runthrough.check.rules.registry import GROUPS, RULES, Fault, Rule

__all__ = ["GROUPS", "RULES", "Fault", "Rule", "covered_by", "rules_named"]

# Importing a rule's module registers the rule.
for _group in GROUPS:
    _package = import_module(f"{__name__}.{_group}")
    for _module in iter_modules(_package.__path__):
        import_module(f"{_package.__name__}.{_module.name}")
