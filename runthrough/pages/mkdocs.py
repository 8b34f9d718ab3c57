"""Where `mkdocs.yml` says that snippets are kept."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml

from runthrough.pages.files import PageError, read_text

_EXTENSION = "pymdownx.snippets"


def snippet_folders(settings: Path, page_folder: Path) -> list[Path]:
    try:
        document = _load(read_text(settings)[0])
    except (yaml.YAMLError, RecursionError) as error:
        raise PageError(f"{settings}: not valid YAML, so snippets cannot be found") from error
    extensions = _at(document, "markdown_extensions")
    listed = extensions if isinstance(extensions, list) else [extensions]
    given = [_at(_at(extension, _EXTENSION), "base_path") for extension in listed]
    docs = str(_at(document, "docs_dir") or "docs")
    return [
        # A bare `!relative` is empty here, and stands for the page's folder.
        settings.parent / name.replace("$config_dir", ".").replace("$docs_dir", docs)
        if name
        else page_folder
        for names in given
        for name in (names if isinstance(names, list) else [names])
        if isinstance(name, str)
    ]


@lru_cache(maxsize=8)
def _load(text: str) -> Any:
    """This loader gives plain strings for tags such as `!!python/name`, and imports nothing."""
    return yaml.load(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))


def _at(mapping: Any, key: str) -> Any:
    return mapping.get(key) if isinstance(mapping, dict) else None
