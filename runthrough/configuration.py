"""Settings for `check`, from `runthrough.toml` or `[tool.runthrough]` in `pyproject.toml`."""

import os
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from runthrough.check.rules import RULES
from runthrough.check.rules.registry import GROUPS
from runthrough.errors import UsageError
from runthrough.pages.files import read_text
from runthrough.pages.formats import FORMATS, Format
from runthrough.programs.description import Catalog, load_catalog
from runthrough.spelling import near_miss, suggestion

KEYS = (
    *("select", "ignore", "per-file-ignores", "exclude", "programs", "baseline"),
    *("run-formats", "set", "env"),
)


@dataclass(slots=True)
class Configuration:
    root: Path = Path()
    select: set[str] = field(default_factory=lambda: set(RULES))
    ignore: set[str] = field(default_factory=set)
    per_file_ignores: dict[str, set[str]] = field(default_factory=dict)
    exclude: list[str] = field(default_factory=list)
    catalog: Catalog = field(default_factory=load_catalog)
    baseline: Path | None = None
    run_formats: list[Format] = field(default_factory=list)  # searched for, besides Markdown
    placeholders: list[str] = field(default_factory=list)  # as `run --set` takes them
    variables: list[str] = field(default_factory=list)  # as `run --env` takes them

    def excludes(self, page: Path) -> bool:
        return any(self._matches(page, pattern) for pattern in self.exclude)

    def rules_for(self, page: Path) -> set[str]:
        ignores = (
            rules
            for pattern, rules in self.per_file_ignores.items()
            if self._matches(page, pattern)
        )
        return self.select.difference(self.ignore, *ignores)

    def _matches(self, page: Path, pattern: str) -> bool:
        """A pattern matches a page's path from the settings' folder, or any folder on that path."""
        relative = Path(os.path.relpath(page.resolve(), self.root.resolve()))
        pattern = pattern.removeprefix("./").rstrip("/")
        patterns = (pattern, pattern.replace("**/", ""))
        paths = [relative, *relative.parents[:-1]]
        return any(fnmatchcase(path.as_posix(), each) for path in paths for each in patterns)


class Configurations:
    """Gives each page the settings in the nearest folder at or above it that has any."""

    def __init__(self, chosen: Path | None = None) -> None:
        self.chosen = None if chosen is None else read_configuration(chosen) or Configuration()
        self.by_folder: dict[Path, Configuration] = {}
        self.files: list[Path] = []  # those that have been read

    def of(self, page: Path) -> Configuration:
        return self.chosen or self._at(page.resolve().parent)

    def formats_to_run(self, page: Path) -> list[Format]:
        return self.of(page).run_formats

    def _at(self, folder: Path) -> Configuration:
        if folder not in self.by_folder:
            names = ("runthrough.toml", "pyproject.toml")
            files = [folder / name for name in names if (folder / name).is_file()]
            self.files += files
            own = next(filter(None, map(read_configuration, files)), None)
            is_top = folder.parent == folder
            self.by_folder[folder] = own or (Configuration() if is_top else self._at(folder.parent))
        return self.by_folder[folder]


def read_configuration(path: Path) -> Configuration | None:
    """None for a `pyproject.toml` that says nothing of Runthrough."""
    text = read_text(path)[0].removeprefix("\ufeff")
    is_shared = path.name == "pyproject.toml"
    if is_shared and "runthrough" not in text:
        return None
    try:
        table = tomllib.loads(text)
        tools = table.get("tool")
        if isinstance(tools, dict) and "runthrough" in tools:
            return _from_table(tools["runthrough"], path.parent)
        return None if is_shared else _from_table(table, path.parent)
    except (ValueError, UsageError) as error:
        raise UsageError(f"{path}: {error}") from error


def _from_table(table: Any, root: Path) -> Configuration:
    if not isinstance(table, dict):
        raise ValueError("`tool.runthrough` must be a table")
    for key in table:
        if key not in KEYS:
            raise ValueError(f"unknown key `{key}`; {suggestion(key, KEYS)}")
    per_file, baseline = table.get("per-file-ignores", {}), table.get("baseline")
    if not isinstance(per_file, dict):
        raise ValueError("`per-file-ignores` must be a table of patterns")
    if not isinstance(baseline, str | None):
        raise ValueError("`baseline` must be a file's name")
    return Configuration(
        root=root,
        select=rules_named(_strings(table, "select")) if "select" in table else set(RULES),
        ignore=rules_named(_strings(table, "ignore")),
        per_file_ignores={
            pattern: rules_named(_strings(per_file, pattern)) for pattern in per_file
        },
        exclude=_strings(table, "exclude"),
        catalog=load_catalog(root / name for name in _strings(table, "programs")),
        baseline=root / baseline if baseline else None,
        run_formats=[_format_named(name) for name in _strings(table, "run-formats")],
        placeholders=_strings(table, "set"),
        variables=_strings(table, "env"),
    )


def _format_named(name: str) -> Format:
    formats = {each.name: each for each in FORMATS}
    if name not in formats:
        raise ValueError(f"unknown format `{name}`; {suggestion(name, formats)}")
    return formats[name]


def _strings(table: dict[str, Any], key: str) -> list[str]:
    value = table.get(key, [])
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise ValueError(f"`{key}` must be a list of strings")
    return value


def rules_named(names: Iterable[str]) -> set[str]:
    """The rules that these names select. The name of a group stands for its rules."""
    rules = set()
    for name in names:
        chosen = {rule.name for rule in RULES.values() if name in (rule.name, rule.group, "all")}
        if not chosen:
            meant = near_miss(name, [*RULES, *GROUPS])
            advice = f"did you mean `{meant}`?" if meant else "see `runthrough check --list-rules`"
            raise UsageError(f"unknown rule `{name}`; {advice}")
        rules |= chosen
    return rules
