"""Where a real program has judged a command, what `check` only expected of it gives way."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from runthrough.check.launches import Outcome, Verdict
from runthrough.check.rules.registry import Fault

Found = tuple[str, Fault]  # with its rule's name


def overrule(found: list[Found], verdicts: Sequence[Verdict]) -> Iterator[Found]:
    """The program's own finding takes over the advice of one that it replaces."""
    dropped = [each for each in found if any(_gives_way(*each, one) for one in verdicts)]
    repairs = {fault.span[:2]: fault for _, fault in dropped if fault.span}
    for name, fault in found:
        if (name, fault) in dropped:
            continue
        if name == "refused-command" and fault.span and (same := repairs.get(fault.span[:2])):
            fault = replace(fault, fix=same.fix)
        yield name, fault


def _gives_way(name: str, fault: Fault, verdict: Verdict) -> bool:
    if fault.span is None or not verdict.covers(fault.span):
        return False
    if name == "misspelt-flag":
        return True
    is_parsers = fault.is_parsers or name in ("removed-flag", "misspelt-program")
    return is_parsers and verdict.outcome is not Outcome.FLAGS_EXIST
