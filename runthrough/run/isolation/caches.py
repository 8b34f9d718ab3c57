"""A page's cache folder: it reuses the user's downloads, and keeps its own for the next run."""

import os
import shutil
import stat
import uuid
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from runthrough.run.isolation.workspace import Workspace, remove_tree, user_cache
from runthrough.run.secrets.masking import Secrets

# The caches that hold downloads, by their usual folder, each with the variable that moves it.
# A page sees no other cache of the user's, since a browser's or a cloud client's is private.
_DOWNLOADS = {
    "huggingface": "HF_HOME",
    "huggingface-hub": "HF_HUB_CACHE",
    "llama.cpp": "LLAMA_CACHE",
    "ms-playwright": "PLAYWRIGHT_BROWSERS_PATH",
    "pip": "PIP_CACHE_DIR",
    "torch": "TORCH_HOME",
    "uv": "UV_CACHE_DIR",
}
# Any other cache may hold a model, so a run with stand-ins neither reads it nor adds to it.
_PACKAGES = ("ms-playwright", "pip", "uv")
# Where a cache holds a login too, these are its downloads.
_PUBLIC_PARTS = {"huggingface": ("hub", "xet", "datasets")}
_MOST_LINKED = 200  # each route pays for each link
_LOGIN_BYTES = 65536  # a longer file is a download
# The path is the same on every route, since programs key what they cache by a file's path.
_IN_SANDBOX = Path("/run/runthrough/caches")


class Cache(NamedTuple):
    """One folder in the page's cache folder."""

    name: str

    @property
    def place(self) -> Path:
        return _IN_SANDBOX / self.name

    @property
    def kept(self) -> Path:
        return kept_folder() / self.name

    @property
    def users(self) -> Path | None:
        return _users_cache(self.name) if self.name in _DOWNLOADS else None

    @property
    def sources(self) -> list[Path]:
        return [each for each in (self.users, self.kept) if each and os.access(each, os.R_OK)]

    def private_files(self) -> list[Path]:
        return [file for each in self.sources for file in each.iterdir() if self._is_private(file)]

    def link_into(self, folder: Path) -> bool:
        """Gives the page hard links to the files, if they are few and none of them the user's.

        A program can then link its models out of the cache, where from an overlay it must copy.
        """
        if self.users or self.kept.stat().st_dev != folder.stat().st_dev:
            return False
        files = list(islice(_files_under(self.kept), _MOST_LINKED + 1))
        if len(files) <= _MOST_LINKED:
            names = (file.relative_to(self.kept) for file in files)
            _add(names, self.kept, folder / self.name, _link_or_copy)
        return len(files) <= _MOST_LINKED

    def keep(self, written: Path) -> None:
        """Keeps the files that a page has written, except logins and copies of the user's."""
        users = self.users
        for entry in written.iterdir():
            if not self._is_private(entry):
                files = (file.relative_to(written) for file in _files_under(entry))
                new = (file for file in files if not (users and os.path.lexists(users / file)))
                _add(new, written, self.kept, _link_or_copy)

    def _is_private(self, entry: Path) -> bool:
        return entry.name not in _PUBLIC_PARTS.get(self.name, [entry.name])


def kept_folder() -> Path:
    return user_cache().resolve() / "runthrough" / "downloads"


def users_folders() -> list[Path]:
    return [user_cache(), *map(_users_cache, _DOWNLOADS)]


def _users_cache(name: str) -> Path:
    return Path(os.environ.get(_DOWNLOADS[name]) or user_cache() / name).resolve()


def lay_out_for_sandbox(workspace: Workspace, with_models: bool = True) -> list[Cache]:
    """Fills the page's `~/.cache` with links, which a page can delete, to the overlays returned."""
    (folder := workspace.cache).mkdir(exist_ok=True)
    kept = list(kept_folder().glob("*")) if with_models else []
    usual = _variables_in_use() if with_models else _PACKAGES
    caches = list(map(Cache, {*usual, *(each.name for each in kept if each.is_dir())}))
    caches = [cache for cache in caches if not cache.link_into(folder)]
    for cache in caches:
        with suppress(FileExistsError):  # under --from
            (folder / cache.name).symlink_to(cache.place)
    files = (Path(each.name) for each in kept if not each.is_dir())
    _add(files, kept_folder(), folder, _copy)
    # uv would warn that it cannot link from an overlay.
    workspace.environment |= _variables(folder) | {"UV_LINK_MODE": "copy"}
    return caches


def keep_downloads(
    workspace: Workspace, overlays: Iterable[tuple[Cache, Path]], with_models: bool = True
) -> None:
    """Keeps what is in the upper layers of the overlays, and what the page has put beside them."""
    folder = workspace.cache
    own = [entry for entry in folder.glob("*") if with_models and entry.resolve() == entry]
    for cache, written in (*overlays, *((Cache(each.name), each) for each in own if each.is_dir())):
        with suppress(OSError):
            cache.keep(written)
    _add((Path(each.name) for each in own if each.is_file()), folder, kept_folder(), _copy)


def drop_those_with_secrets(secrets: Secrets, since: float) -> None:
    """Any program may keep a login in its cache. That cache goes whole, so none is left broken."""
    for entry in (each for each in kept_folder().glob("*") if each.name not in _DOWNLOADS):
        with suppress(OSError):
            files = {file: file.lstat() for file in _files_under(entry) if not file.is_symlink()}
            new = (
                f for f, s in files.items() if s.st_mtime >= since - 1 and s.st_size < _LOGIN_BYTES
            )
            texts = (file.read_text("utf-8", "replace") for file in new)
            if any(secrets.mask(text) != text for text in texts):
                remove_tree(entry) if entry.is_dir() else entry.unlink()


def lay_out_for_host(workspace: Workspace, page_text: str) -> None:
    """Without an overlay only a copy is safe, so it reuses just the models that the page names."""
    folder, link = kept_folder(), workspace.cache
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:  # then nothing is kept
        folder = link
    else:
        with suppress(OSError):  # Windows lets few users make links
            link.symlink_to(folder, target_is_directory=True)
    workspace.view.own.append(folder)
    workspace.environment |= _variables(folder)
    workspace.environment["HF_TOKEN_PATH"] = str(workspace.home / ".huggingface" / "token")
    name, hub = (
        ("huggingface-hub", "") if os.environ.get("HF_HUB_CACHE") else ("huggingface", "hub")
    )
    users = _users_cache(name)
    for model in (users / hub).glob("*--*"):
        if model.name.rpartition("--")[2] in page_text:
            files = (file.relative_to(users) for file in _files_under(model))
            missing = (file for file in files if not os.path.lexists(folder / name / file))
            _add(missing, users, folder / name, _copy)


def lay_out_for_host_without_models(workspace: Workspace) -> None:
    kept = {_DOWNLOADS[name]: str(kept_folder() / name) for name in _PACKAGES}
    workspace.environment |= _variables(workspace.cache) | kept


def _variables_in_use() -> dict[str, str]:
    """HF_HUB_CACHE would overrule a page's own HF_HOME, so it is set only if the user sets it."""
    unused = "" if os.environ.get("HF_HUB_CACHE") else "HF_HUB_CACHE"
    return {name: variable for name, variable in _DOWNLOADS.items() if variable != unused}


def _variables(folder: Path) -> dict[str, str]:
    moved = {variable: str(folder / name) for name, variable in _variables_in_use().items()}
    return {"XDG_CACHE_HOME": str(folder), **moved}


def _files_under(top: Path) -> Iterable[Path]:
    """Yields files and links. An overlay marks a deleted file as a device, which is left out."""
    with suppress(OSError):
        mode = top.lstat().st_mode
        if stat.S_ISDIR(mode):
            for entry in top.iterdir():
                yield from _files_under(entry)
        elif stat.S_ISREG(mode) or stat.S_ISLNK(mode):
            yield top


def _add(
    files: Iterable[Path], source: Path, destination: Path, put: Callable[[Path, Path], None]
) -> None:
    """Each file appears whole, since another route may be reading. One that fails is left out."""
    for file in files:
        partial = (destination / file).with_name(f".{uuid.uuid4().hex}.partial")
        with suppress(OSError):
            try:
                partial.parent.mkdir(parents=True, exist_ok=True)
                put(source / file, partial)
                partial.replace(destination / file)
            finally:
                partial.unlink(missing_ok=True)


def _copy(source: Path, destination: Path) -> None:
    shutil.copy2(source, destination, follow_symlinks=os.name == "nt")


def _link_or_copy(source: Path, destination: Path) -> None:
    try:
        os.link(source, destination, follow_symlinks=False)
    except OSError:  # another file system
        _copy(source, destination)
