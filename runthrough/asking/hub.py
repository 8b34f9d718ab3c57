"""Reads models' file lists and small files from a Hugging Face hub, through a cache."""

import hashlib
import io
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote

from runthrough.asking.hub_cache import HubCache
from runthrough.asking.hub_connection import HubConnection
from runthrough.models.files import Json, Missing, ModelFiles, NotAsked, safetensors_header
from runthrough.run.isolation.workspace import user_cache

# Seconds for which a branch's commit and file list are trusted. A commit's files never change.
LIFETIME = 15 * 60
PIECE_BYTES = 1 << 20
# What a model is for, as its listing says. Exporters choose their task by these.
_PURPOSE = ("pipeline_tag", "library_name", "transformersInfo")


class Hub:
    """The hub that the environment names. Threads may share one, and it asks nothing twice."""

    def __init__(self, environment: Mapping[str, str] = os.environ, cache: Path | None = None):
        self.connection = HubConnection(environment)
        # What one token may see is not shown to another.
        whose = hashlib.sha256(f"{self.connection.endpoint} {self.connection.token}".encode())
        folder = cache or user_cache() / "runthrough" / "hub"
        self.cache = HubCache(folder / whose.hexdigest()[:16])
        self._models: dict[tuple[str, str], HubModel] = {}

    def model(self, name: str, revision: str | None = None) -> "HubModel":
        """Raises Missing if the hub denies that the model exists, and NotAsked if it won't say."""
        path = f"api/models/{quote(name)}"
        path += f"/revision/{quote(revision, safe='')}" if revision else ""
        lifetime = None if self.connection.is_offline else LIFETIME
        listing = json.loads(self.cache.get(path, lambda: self._listing(path), lifetime))
        model = HubModel(
            self, name, listing["commit"], listing["files"], listing.get("purpose", {})
        )
        return self._models.setdefault((name, model.commit), model)

    def _listing(self, path: str) -> bytes:
        try:
            info = json.loads(self.connection.get(path))
            files = [str(each["rfilename"]) for each in info["siblings"]]
            purpose = {key: info[key] for key in _PURPOSE if key in info}
            listing = {"commit": str(info["sha"]), "files": files, "purpose": purpose}
            return json.dumps(listing).encode()
        except (ValueError, KeyError, TypeError) as error:
            raise NotAsked("the hub's answer is not a list of files") from error


class HubModel(ModelFiles):
    def __init__(self, hub: Hub, name: str, commit: str, files: list[str], purpose: Json) -> None:
        super().__init__(name, files)
        self.hub, self.commit, self.purpose = hub, commit, purpose

    def read(self, file: str) -> bytes:
        return self.hub.cache.get(self._path(file), lambda: self._get(file))

    def read_header(self, file: str) -> bytes:
        def header() -> bytes:
            try:
                return safetensors_header(file, lambda *part: self._get(file, part))
            except NotAsked as error:
                raise NotAsked(str(error), self.name) from error

        return self.hub.cache.get(f"{self._path(file)}#header", header)

    def open(self, file: str) -> IO[bytes]:
        """Returns a stream for the header of a large file. It fetches only what is read."""
        return io.BufferedReader(_Pieces(self, file), PIECE_BYTES)

    def read_piece(self, file: str, start: int) -> bytes:
        key = f"{self._path(file)}#{start}"
        return self.hub.cache.get(key, lambda: self._get(file, (start, PIECE_BYTES)))

    def _get(self, file: str, part: tuple[int, ...] = ()) -> bytes:
        try:
            return self.hub.connection.get(self._path(file), *part)
        except Missing as error:  # A mirror may list a commit that it lacks.
            raise NotAsked(f"the hub lists `{file}`, but does not serve it", self.name) from error
        except NotAsked as error:
            raise NotAsked(str(error), self.name) from error

    def _path(self, file: str) -> str:
        return quote(f"{self.name}/resolve/{self.commit}/{file}")


class _Pieces(io.RawIOBase):
    def __init__(self, model: HubModel, file: str) -> None:
        self._model, self._file, self._position = model, file, 0

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        offset = self._position % PIECE_BYTES
        data = self._model.read_piece(self._file, self._position - offset)[offset:][: len(buffer)]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
