"""Turns what a program's description says that it would refuse into faults."""

from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.launches import Outcome, Verdict
from runthrough.check.rules.registry import Fault
from runthrough.check.world import World
from runthrough.programs.refusals import Refusal


def refusals(analysis: PageAnalysis, world: World, *kinds: str) -> Iterator[Fault]:
    """Yields the refusals of these kinds, except where the real program has been asked."""
    for refusal in world.refusals:
        if refusal.rule in kinds and not any(_overrules(v, refusal) for v in analysis.verdicts):
            yield Fault(refusal.at, refusal.message, refusal.related, refusal.fix)


def _overrules(verdict: Verdict, refusal: Refusal) -> bool:
    """A parser's verdict settles all that a parser decides. A help text settles only the flags."""
    if not verdict.covers(refusal.at.span):
        return False
    if refusal.rule == "misspelt-flag":
        return True
    return refusal.is_parsers and verdict.outcome is not Outcome.FLAGS_EXIST
