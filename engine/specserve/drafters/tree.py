"""Grows a draft level by level, always from its likeliest nodes (EAGLE-2's dynamic tree)."""

from dataclasses import dataclass

from specserve.drafters.base import ROOT, Draft
from specserve.drafters.plan import Plan


@dataclass(eq=False)
class Node:
    token: int
    parent: "Node | None"
    chance: float  # Of the whole path being accepted, as the drafter sees it.
    confidence: float  # Of this token alone.

    @property
    def path(self) -> list[int]:
        """The guesses that lead here, with this one."""
        return [*self.parent.path, self.token] if self.parent else []


class GrowingTree:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.depth = 0
        self.frontier = [Node(ROOT, None, 1.0, 1.0)]  # The nodes whose children come next.
        self.expanded: list[Node] = []  # In the order of their slots in the drafter's cache.
        self._ranked: list[Node] = []
        self._best: list[Node] = []

    def grow(self, tokens: list[list[int]], confidences: list[list[float]]) -> list[int]:
        """Takes each frontier node's best guesses. Returns the new frontier's parents, by index."""
        plan, parents = self.plan, self.frontier
        children = [
            Node(token, parent, parent.chance * confidence, confidence)
            for parent, guesses, odds in zip(parents, tokens, confidences, strict=True)
            for token, confidence in zip(guesses[: plan.branching], odds, strict=False)
        ]
        # The sort is stable and no child beats its parent, so the best always form a tree.
        self._ranked = sorted(self._ranked + children, key=lambda node: -node.chance)[: plan.tokens]
        self._best = self._ranked[: plan.worth_verifying(node.chance for node in self._ranked)]
        self.depth += 1
        promising = [node for node in self._best if node in children and self._promising(node)]
        self.frontier = promising[: plan.branching] if self.depth < plan.depth else []
        self.expanded += self.frontier
        return [parents.index(node.parent) for node in self.frontier if node.parent]

    def draft(self) -> Draft:
        return _as_draft(self._best)

    def expanded_draft(self) -> Draft:
        return _as_draft(self.expanded)

    def _promising(self, node: Node) -> bool:
        sure = node.confidence >= self.plan.confidence_threshold
        return sure and node.chance >= self.plan.min_chance_to_expand


def _as_draft(nodes: list[Node]) -> Draft:
    index: dict[Node | None, int] = {node: at for at, node in enumerate(nodes)}
    return Draft([node.token for node in nodes], [index.get(node.parent, ROOT) for node in nodes])
