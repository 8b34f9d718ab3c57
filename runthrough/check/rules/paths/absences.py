"""Holds what the rules about paths share: which paths are absent, and how messages name them."""

import posixpath
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from runthrough.check.analysis import PageAnalysis
from runthrough.check.checkout import Miss
from runthrough.check.facts import Use
from runthrough.check.files import display
from runthrough.check.world import World
from runthrough.programs.arguments import HOME
from runthrough.programs.messages import code
from runthrough.repository import Repository

SYSTEM_FOLDERS = ("/tmp", "/dev", "/etc", "/usr", "/var", "/opt", "/sys", "/proc", f"{HOME}/.")
# A repository holds files of these kinds, and programs seldom write them.
SOURCE_FILE = re.compile(
    r"\.(?:py|sh|ya?ml|toml|jinja|ipynb|proto)$|Dockerfile|requirements.*\.txt$"
)

_PLACEHOLDER = re.compile(
    r"(?:^|[/_.-])(?:my|your|foo|bar|some|new|custom|name|path|xx+|[A-Z]{4,}_[A-Z_]+)(?:[/_.-]|$)"
    r"|/[A-Z]{5,}/|\.\.\.|[\[%]"
)
_MODULE_ADDRESS = re.compile(r"^[\w-]+(?:\.[a-z]{2,})+/|@")
# The paths in a copy of another project's page, or of a release's, are not this checkout's.
_COPIED_PAGES = re.compile(
    r"(?:^|/)(?:vendor|third_party|3rdparty|(?:version-)?v\d+\.\d[\w.]*)(?:/|$)"
)
_WRITES = re.compile(
    r">|^#|\b(?:cp|mv|ln|tee|touch|mkdir|vim?|nano|curl|wget|copy)\b| -o |-out|-save"
)
_PAGES = (".md", ".mdx", ".rst")
_MAX_MISSES = 100
_MAX_NAMES = 1000


def absent_uses(world: World) -> Iterator[Use]:
    """Yields each use of a path that no step made, unless its block is meant to fail."""
    return (use for use in world.uses if use.absence and not use.block.directive("fails"))


def describe(use: Use) -> str:
    """Quotes a path as the page writes it, with its place on the host if that reads differently."""
    written, shown = use.argument.written, display(use.path or use.seen)
    same = shown.removeprefix("./") == written.removeprefix("./").replace("\\", "/").rstrip("/")
    return code(written) if same or shown == written else f"{code(written)} ({code(shown)})"


def repository_misses(analysis: PageAnalysis, world: World) -> Iterator[tuple[Miss, Repository]]:
    """Yields each path that the repository lacks, and that nothing in the page's code supplies."""
    if world.checkout is None or not world.checkout.misses:
        return
    if _COPIED_PAGES.search(world.checkout.starts[0]):
        return
    for miss in world.checkout.misses[:_MAX_MISSES]:
        text = miss.argument.text
        if not (
            miss.block.directive("fails")
            or _PLACEHOLDER.search(text)
            or _MODULE_ADDRESS.search(text)
        ):
            yield miss, world.checkout.repository


def is_supplied(analysis: PageAnalysis, miss: Miss) -> bool:
    """Says whether an earlier command writes a file of this name, or a block shows the file."""
    if "://" in miss.argument.text:
        return False
    name = posixpath.basename(miss.places[0])
    for block in analysis.page.blocks:
        if name in block.title:
            return True
        earlier = (text for number, text in block.lines if number < miss.argument.line)
        if any(name in text and _WRITES.search(text) for text in earlier):
            return True
    before = analysis.previous_block.get(miss.block)
    if before is None or before.is_commands or before.section is not miss.block.section:
        return False
    suffix = posixpath.splitext(name)[1][1:3]  # The language `yaml` suits `a.yml` too.
    return bool(suffix) and before.language.startswith(suffix)


def is_entered(world: World, miss: Miss) -> bool:
    return any(use.enters and use.argument is miss.argument for use in world.uses)


def as_written(miss: Miss) -> str:
    """Returns the path as the page writes it, or for a URL its path in the repository."""
    return miss.places[0] if "://" in miss.argument.text else miss.argument.written


def written_names(miss: Miss) -> list[str]:
    """Returns the names in a relative path. For any other, it returns those in the repository."""
    text = miss.argument.text.replace("\\", "/")
    if not miss.argument.known or "://" in text or text.startswith("/"):
        text = miss.places[0]
    return [name for name in text.split("/") if name not in ("", ".", "..")]


@lru_cache(maxsize=256)
def names_beside(repository: Repository, folder: str) -> list[str]:
    """Returns what a missing name in the folder may be a typo of. Its pages may be thousands."""
    names = (name for name in repository.names_in(folder) if not name.endswith(_PAGES))
    return list(islice(names, _MAX_NAMES))


def split_at_missing(repository: Repository, path: str) -> tuple[str, list[str]]:
    """Returns the deepest folder of the path that exists, and the names beyond it."""
    names = path.split("/")
    depth = next((n for n in range(len(names)) if not repository.has("/".join(names[: n + 1]))), 0)
    return "/".join(names[:depth]) or ".", names[depth:]
