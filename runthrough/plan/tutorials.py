"""The pages that run around a page, in its session: those that it follows, set-up and clean-up."""

from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from runthrough.errors import UsageError
from runthrough.pages import Page, read_page


class Part(NamedTuple):
    role: str  # as reports name it
    page: Page


class Around(Struct, frozen=True):
    before: tuple[Part, ...] = ()
    after: tuple[Part, ...] = ()  # these run even after a failure


def around(page: Page, followers: tuple[Path, ...] = ()) -> Around:
    """Reads pages that the front matter names. Raises UsageError for a missing one or a loop."""
    if page.path.resolve() in followers:
        raise UsageError(f"{page.path} follows itself, by way of the pages that it names")

    def named(key: str, role: str) -> tuple[Part, ...]:
        name = page.settings.get(key)
        return (Part(role, read_page(page.path.parent / name)),) if isinstance(name, str) else ()

    earlier, outer = named("follows", "earlier page"), Around()
    if earlier:
        outer = around(earlier[0].page, (*followers, page.path.resolve()))
    before = (*outer.before, *earlier, *named("setup", "set-up"))
    after = (*named("cleanup", "clean-up"), *outer.after)
    return Around(_each_once(before), _each_once(after))


def _each_once(parts: tuple[Part, ...]) -> tuple[Part, ...]:
    return tuple({part.page.path.resolve(): part for part in parts}.values())
