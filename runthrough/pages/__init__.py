"""Text -> Page: its blocks, prose, sections and tabs, each with its place in the source."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from runthrough.pages.files import PageError
from runthrough.pages.formats import parse_page, read_page
from runthrough.pages.model import Block, Directive, Page, Prose, Section, Shell, Tab
from runthrough.pages.search import find_pages

if TYPE_CHECKING:
    from runthrough.plan.routes import ROUTE_SHELLS, Route, Step, routes_of

__all__ = [
    "ROUTE_SHELLS",
    "Block",
    "Directive",
    "Page",
    "PageError",
    "Prose",
    "Route",
    "Section",
    "Shell",
    "Step",
    "Tab",
    "find_pages",
    "parse_page",
    "read_page",
    "routes_of",
]


def __getattr__(name: str) -> Any:
    """The names of routes are public here, though they stand in a package built on this one."""
    if name in __all__:
        return getattr(import_module("runthrough.plan.routes"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
