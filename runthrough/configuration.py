"""Settings come from `runthrough.toml`, or from `[tool.runthrough]` in `pyproject.toml`."""

import os
import tomllib
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

import msgspec

from runthrough.check.rules import RULES, rules_named
from runthrough.errors import UsageError
from runthrough.pages.files import read_text
from runthrough.pages.formats import FORMATS, Format
from runthrough.programs.catalog import Catalog, load_catalog
from runthrough.spelling import suggestion


class _SettingsTable(msgspec.Struct, rename="kebab"):
    """These are the settings as a user writes them."""

    select: tuple[str, ...] = ("all",)
    ignore: list[str] = []
    per_file_ignores: dict[str, list[str]] = {}
    exclude: list[str] = []
    programs: list[str] = []
    baseline: str = ""
    run_formats: list[str] = []
    placeholders: list[str] = msgspec.field(default_factory=list, name="set")
    env: list[str] = []


KEYS = _SettingsTable.__struct_encode_fields__


@dataclass(slots=True)
class Configuration:
    root: Path = Path()  # Patterns start at this folder.
    select: set[str] = field(default_factory=lambda: set(RULES))
    ignore: set[str] = field(default_factory=set)
    per_file_ignores: dict[str, set[str]] = field(default_factory=dict)
    exclude: list[str] = field(default_factory=list)
    catalog: Catalog = field(default_factory=load_catalog)
    baseline: Path | None = None
    run_formats: list[Format] = field(default_factory=list)
    placeholders: list[str] = field(default_factory=list)  # Each is written as for `run --set`.
    variables: list[str] = field(default_factory=list)  # Each is written as for `run --env`.

    def excludes(self, page: Path) -> bool:
        return any(self._matches(page, pattern) for pattern in self.exclude)

    def rules_for(self, page: Path) -> set[str]:
        rules = self.select - self.ignore
        for pattern, ignored in self.per_file_ignores.items():
            if self._matches(page, pattern):
                rules -= ignored
        return rules

    def _matches(self, page: Path, pattern: str) -> bool:
        """A pattern matches a page's path from the root, or any folder on that path."""
        relative = Path(os.path.relpath(page.resolve(), self.root.resolve()))
        pattern = pattern.removeprefix("./").rstrip("/")
        patterns = (pattern, pattern.replace("**/", ""))
        paths = [relative, *relative.parents[:-1]]
        return any(fnmatchcase(path.as_posix(), each) for path in paths for each in patterns)


class Configurations:
    """Gives each page the settings of the nearest folder that has any, or those of one file."""

    def __init__(self, chosen_file: Path | None = None) -> None:
        self.files: list[Path] = []  # These have been read so far.
        self._by_folder: dict[Path, Configuration] = {}
        self._chosen = (self._read(chosen_file) or Configuration()) if chosen_file else None

    def of(self, page: Path) -> Configuration:
        return self._chosen or self._in_folder(page.resolve().parent)

    def formats_to_run(self, page: Path) -> list[Format]:
        return self.of(page).run_formats

    def _in_folder(self, folder: Path) -> Configuration:
        if folder not in self._by_folder:
            self._by_folder[folder] = self._find(folder)
        return self._by_folder[folder]

    def _find(self, folder: Path) -> Configuration:
        for file in (folder / "runthrough.toml", folder / "pyproject.toml"):
            if file.is_file() and (found := self._read(file)):
                return found
        return Configuration() if folder.parent == folder else self._in_folder(folder.parent)

    def _read(self, file: Path) -> Configuration | None:
        self.files.append(file)
        return read_configuration(file)


def read_configuration(path: Path) -> Configuration | None:
    """Returns None for a `pyproject.toml` that has no table for Runthrough."""
    text = read_text(path)[0].removeprefix("\ufeff")
    is_shared = path.name == "pyproject.toml"
    if is_shared and "runthrough" not in text:  # A fault in another tool's file is not ours.
        return None
    try:
        match tomllib.loads(text):
            case {"tool": {"runthrough": table}}:
                return _from_table(table, path.parent)
            case table:
                return None if is_shared else _from_table(table, path.parent)
    except (tomllib.TOMLDecodeError, msgspec.ValidationError, UsageError) as error:
        raise UsageError(f"{path}: {error}") from error


def _from_table(table: object, root: Path) -> Configuration:
    for key in msgspec.convert(table, dict[str, object]):
        if key not in KEYS:
            raise UsageError(f"unknown key `{key}`; {suggestion(key, KEYS)}")
    written = msgspec.convert(table, _SettingsTable)
    return Configuration(
        root=root,
        select=rules_named(written.select),
        ignore=rules_named(written.ignore),
        per_file_ignores={
            pattern: rules_named(names) for pattern, names in written.per_file_ignores.items()
        },
        exclude=written.exclude,
        catalog=load_catalog(root / name for name in written.programs),
        baseline=root / written.baseline if written.baseline else None,
        run_formats=[_format_named(name) for name in written.run_formats],
        placeholders=written.placeholders,
        variables=written.env,
    )


def _format_named(name: str) -> Format:
    formats = {each.name: each for each in FORMATS}
    if name not in formats:
        raise UsageError(f"unknown format `{name}`; {suggestion(name, formats)}")
    return formats[name]
