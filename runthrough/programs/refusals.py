"""A program's refusal of a command."""

from msgspec import Struct

from runthrough.pages.spans import Located


class Refusal(Struct, frozen=True):
    """The program is sure to stop with an error. The rule that reads `rule` reports it."""

    rule: str
    at: Located
    message: str
    fix: str = ""
    related: Located | None = None
    is_parsers: bool = False  # The program's parser decides this, so the real one can overrule it.
