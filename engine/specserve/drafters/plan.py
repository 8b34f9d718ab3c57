"""How much a drafter is asked to guess."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import accumulate

MAX_DRAFT_TOKENS = 32
MAX_BRANCHING = 8
MAX_TREE_DEPTH = 8
# The most slots that one step's guesses take, in either cache.
MAX_DRAFT_SLOTS = max(MAX_DRAFT_TOKENS, MAX_BRANCHING * MAX_TREE_DEPTH)
# The shortest and the longest match of prompt lookup.
DEFAULT_LOOKUP = (2, 16)
CHAINED_LOOKUP = (3, 16)  # On a shorter match, the other drafter guesses better.


@dataclass(frozen=True)
class Plan:
    """The size and shape of each draft."""

    tokens: int = 0
    depth: int = 0
    branching: int = 1
    confidence_threshold: float = 0.0  # A less likely token ends its branch.
    adaptive: bool = False  # The chances below are set anew for each step, by cost and load.
    # The chance of being accepted that repays the likeliest guess, then the next, and so on.
    min_chances: tuple[float, ...] = (0.0,) * MAX_DRAFT_TOKENS
    min_chance_to_expand: float = 0.0
    lookup_depth: int = 0  # How far prompt lookup follows a match, where that is not `depth`.

    @classmethod
    def chain(cls, tokens: int, confidence_threshold: float = 0.0) -> "Plan":
        return cls(tokens, tokens, 1, confidence_threshold)

    def within(self, remaining: int) -> "Plan":
        """No guess lies past the token cap."""
        room = remaining - 1
        return replace(self, depth=min(self.depth, room), lookup_depth=min(self.lookup_depth, room))

    def worth_verifying(self, chances: Iterable[float]) -> int:
        """How many of the likeliest guesses gain most. Cheap ones may pay for a dear one."""
        gains = (chance - bar for chance, bar in zip(chances, self.min_chances, strict=False))
        return max((total, count) for count, total in enumerate(accumulate(gains, initial=0.0)))[1]

    def rested(self) -> "Plan":
        """What goes on while a drafter rests: looking for a match, which costs nothing."""
        return replace(self, depth=0)

    @property
    def drafts(self) -> bool:
        return bool(self.depth or self.lookup_depth)

    @property
    def lookup_tokens(self) -> int:
        return min(self.lookup_depth or self.depth, self.tokens)

    def describe(self) -> str:
        shape = f"a tree of depth {self.depth} and branching {self.branching}"
        text = f"{self.tokens} tokens a step in {shape if self.branching > 1 else 'a chain'}"
        if self.confidence_threshold:
            return f"up to {text}, until confidence falls below {self.confidence_threshold}"
        return f"up to {text}, by confidence, cost and load" if self.adaptive else text
