"""The JSON file in which a server finds several models."""

import json
import posixpath
from typing import Any

from runthrough.standins.placeholders import stands_for
from runthrough.standins.programs.disk import Disk
from runthrough.standins.programs.errors import CannotRun, Refusal

_MODELS, _GRAPHS = "model_config_list", "mediapipe_config_list"


class ModelList:
    def __init__(self, written: str, disk: Disk, may_be_new: bool = False) -> None:
        self.folder = posixpath.dirname(disk.absolute(written))
        self._written, self._disk = written, disk
        self._document: Any = {_MODELS: []}
        path = disk.find(written)
        if stands_for(path):
            raise CannotRun(f"it needs the real content of {written}")
        if not path.is_file() and not (may_be_new and path.parent.is_dir()):
            raise Refusal(f"{disk.about(written)} does not exist")
        try:
            if path.is_file():
                self._document = json.loads(path.read_bytes())
            entries = [item["config"] for item in self._document.get(_MODELS, [])]
            entries += self._document.get(_GRAPHS, [])
            self.paths: dict[str, str] = {
                entry["name"]: disk.absolute(entry.get("base_path", entry["name"]), self.folder)
                for entry in entries
            }
        except (ValueError, AttributeError, KeyError, TypeError) as error:
            raise Refusal(f"{written} is not a list of models: {error}") from error

    def put(self, name: str, base_path: str) -> None:
        self._save([*self._without(name), {"config": {"name": name, "base_path": base_path}}])

    def remove(self, name: str) -> None:
        self._save(self._without(name))

    def _without(self, name: str) -> list[Any]:
        return [item for item in self._document.get(_MODELS, []) if item["config"]["name"] != name]

    def _save(self, items: list[Any]) -> None:
        text = json.dumps(self._document | {_MODELS: items}, indent=4)
        self._disk.writable(self._written).write_text(text + "\n", "ascii")
