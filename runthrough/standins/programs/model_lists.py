"""The file that lists a server's models, on the real disk."""

import json
import posixpath
from typing import Any

from runthrough.programs.effects import ListModel
from runthrough.programs.model_lists import listed_paths, with_model
from runthrough.standins.placeholders import stands_for
from runthrough.standins.programs.errors import CannotRun, Refusal
from runthrough.standins.programs.machines import Host


def folders_listed_in(written: str, machine: Host) -> dict[str, str]:
    beside = posixpath.dirname(machine.absolute(written))
    paths = listed_paths(_read(written, machine)) or {}
    return {name: machine.absolute(path, beside) for name, path in paths.items()}


def edit_list(effect: ListModel, machine: Host) -> None:
    written, name, folder = effect.file.text, effect.name.text, effect.folder
    is_new = folder and not machine.has(written) and machine.find(written).parent.is_dir()
    document = {} if is_new else _read(written, machine)
    if effect.must_change and (name in (listed_paths(document) or ())) is bool(folder):
        raise Refusal(f"{written} {'already lists' if folder else 'does not list'} `{name}`")
    beside = posixpath.dirname(machine.absolute(written))
    relative = posixpath.relpath(machine.absolute(folder.text), beside) if folder else None
    text = json.dumps(with_model(document, name, relative), indent=4)
    machine.writable(written).write_text(text + "\n", "ascii")


def _read(written: str, machine: Host) -> Any:
    path = machine.find(written)
    if stands_for(path):
        raise CannotRun(f"it needs the real content of {written}")
    if not path.is_file():
        raise Refusal(f"{machine.about(written)} does not exist")
    try:
        document = json.loads(path.read_bytes())
    except ValueError as error:
        raise Refusal(f"{written} is not JSON: {error}") from error
    if listed_paths(document) is None:
        raise Refusal(f"{written} is not a list of models")
    return document
