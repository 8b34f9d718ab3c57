"""The formats that are read. Each reader is imported when its first page is met."""

from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from runthrough.pages.files import MAX_BYTES, PageError, read_text
from runthrough.pages.model import Page

MAX_NOTEBOOK_BYTES = 50_000_000  # A notebook holds its pictures.


class Format(NamedTuple):
    name: str  # in the settings
    suffixes: tuple[str, ...]
    reader: str  # a module with a function `read(text, path)`
    comment: str  # how a directive is written
    max_bytes: int = MAX_BYTES


MARKDOWN = Format("markdown", (".md", ".markdown", ".mdx"), "markdown", "<!-- {} -->")
FORMATS = (
    MARKDOWN,
    Format("rst", (".rst",), "rst", ".. {}"),
    Format("notebook", (".ipynb",), "notebooks.reader", "# {}", MAX_NOTEBOOK_BYTES),
)
_BY_SUFFIX = {suffix: each for each in FORMATS for suffix in each.suffixes}


def format_of(path: Path) -> Format | None:
    return _BY_SUFFIX.get(path.suffix.lower())


def require_format(path: Path) -> Format:
    """A file that is read in the wrong format would pass with nothing checked."""
    if found := format_of(path):
        return found
    raise PageError(f"{path}: not in a format that is read ({', '.join(_BY_SUFFIX)})")


def as_directive(path: Path, text: str) -> str:
    """Writes a directive, such as `skip REASON`, as a comment in the format of this page."""
    is_mdx = path.suffix.lower() == ".mdx"
    comment = "{/* {} */}" if is_mdx else (format_of(path) or MARKDOWN).comment
    return comment.replace("{}", f"runthrough: {text}")


def read_source(path: Path) -> tuple[str, str]:
    """A page's text and its encoding."""
    return read_text(path, (format_of(path) or MARKDOWN).max_bytes)


def read_page(path: str | Path) -> Page:
    """Raises PageError for a file that is missing, binary, malformed, or past a limit."""
    return parse_page(read_source(Path(path))[0], path)


def parse_page(text: str, path: str | Path = "page.md") -> Page:
    """The name gives the format. Text with any other name is taken for Markdown."""
    reader = (format_of(Path(path)) or MARKDOWN).reader
    page: Page = import_module(f"runthrough.pages.{reader}").read(text, Path(path))
    page.text = text
    return page
