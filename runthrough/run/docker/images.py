"""Images are shared with the user: a page may add to them, but it cannot lose one of the user's."""

import json
import threading
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

import docker
from docker.errors import NotFound

from runthrough.run.docker.calls import Answer, Call, Json, Refusal
from runthrough.run.docker.daemon import DAEMON_ERRORS, inspect_image
from runthrough.run.isolation.workspace import PREFIX

JOURNAL = "docker-tags.json"  # in the workspace's root


class Move(TypedDict):
    """What the page has done to one tag."""

    was: str | None  # the id of the user's image, or None if the tag is new
    now: str
    is_new_image: bool


class Images:
    def __init__(self, api: docker.APIClient, journal: Path) -> None:
        self._api, self._journal = api, journal
        self._moves = _read(journal)
        self._removed: set[str] = set()  # tags of the user's that the page believes to be gone
        self._lock = threading.Lock()
        self._save()

    def watch_tags(self, call: Call) -> None:
        """Notes the tags that a pull, a build, a load or the like moves."""
        tags, ids = _tags(self._api), set(self._api.images(all=True, quiet=True))
        call.when_over = lambda: self._note_moves(call, tags, ids)

    def listing(self, call: Call) -> None:
        call.rewrites.append(lambda images: [*filter(None, map(self._without_removed, images))])

    def inspect(self, call: Call, image: str) -> None:
        if _full_tag(image) in self._removed:
            raise Refusal(f"No such image: {image}", 404)

    def remove(self, call: Call, image: str) -> None:
        """Removes only a tag that the page has added. For any other, it only says that it has."""
        self.inspect(call, image)
        try:
            details = inspect_image(self._api, image)
        except NotFound:
            raise Refusal(f"No such image: {image}", 404) from None
        tags = details["RepoTags"] or []
        named = [_full_tag(image)] if _full_tag(image) in tags else tags
        force = call.parameter("force").lower() in ("1", "true")
        for tag in named:
            move = self._moves.get(tag)
            is_added = move and not move["was"] and move["now"] == details["Id"]
            # An image goes with its last tag.
            if move and is_added and (move["is_new_image"] or len(named) < len(tags)):
                self._remove_tag(tag, force)
            else:
                self._removed.add(tag)
        raise Answer(200, [{"Untagged": tag} for tag in named] or [{"Deleted": details["Id"]}])

    def prune(self, call: Call) -> None:
        """What the page has pulled or built is kept for the next run, so nothing is pruned."""
        raise Answer(200, {"ImagesDeleted": None, "CachesDeleted": None, "SpaceReclaimed": 0})

    def _remove_tag(self, tag: str, force: bool) -> None:
        try:
            # An untagged parent may be the user's.
            self._api.remove_image(tag, force=force, noprune=True)
        except docker.errors.APIError as error:
            raise Refusal(str(error.explanation), error.status_code or 500) from error

    def _without_removed(self, image: Json) -> Json | None:
        tags = image.get("RepoTags") or []
        left = [tag for tag in tags if tag not in self._removed]
        return None if tags and not left else image | {"RepoTags": left}

    def _note_moves(self, call: Call, before: dict[str, str], ids: set[str]) -> None:
        """The user may be moving tags too, so one counts only if the call or answer names it."""
        said = repr(call.query).encode() + b"".join(call.heard)
        with self._lock:
            for tag, image in _tags(self._api).items():
                if tag.rpartition(":")[0].encode() not in said:
                    continue
                self._removed.discard(tag)
                if image != before.get(tag):
                    was = self._original(tag, before.get(tag))
                    self._moves[tag] = Move(was=was, now=image, is_new_image=image not in ids)
            self._save()

    def _original(self, tag: str, image: str | None) -> str | None:
        """This route, or one that runs beside it, may have moved the tag before."""
        for journal in [self._journal, *self._journal.parents[1].glob(f"{PREFIX}*/{JOURNAL}")]:
            if (move := _read(journal).get(tag)) and move["now"] == image:
                return move["was"]
        return image

    def _save(self) -> None:
        draft = self._journal.with_suffix(".new")
        draft.write_text(json.dumps(self._moves), "utf-8")
        draft.replace(self._journal)


def restore_tags(api: docker.APIClient, journal: Path) -> None:
    """Puts back each tag that the page moved, unless someone has moved it again since."""
    moved = {tag: move for tag, move in _read(journal).items() if move["was"]}
    tags = _tags(api) if moved else {}
    for tag, move in moved.items():
        if tags.get(tag) == move["now"]:
            with suppress(*DAEMON_ERRORS):
                repository, _, version = tag.rpartition(":")
                api.tag(str(move["was"]), repository, version)
    journal.write_text("{}", "utf-8")


def _read(journal: Path) -> dict[str, Move]:
    try:
        return dict(json.loads(journal.read_bytes()))
    except OSError:
        return {}


def _tags(api: docker.APIClient) -> dict[str, str]:
    return {tag: image["Id"] for image in api.images() for tag in image["RepoTags"] or []}


def _full_tag(image: str) -> str:
    """Spells a name as the daemon lists it."""
    name = image.removeprefix("docker.io/").removeprefix("library/")
    return name if ":" in name.rpartition("/")[2] else f"{name}:latest"
