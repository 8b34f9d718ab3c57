"""Writes a part into a folder that may hold an earlier export, and the user's changes to it.

The manifest describes each file as export wrote it: text by its digest, and weights by their size
and date. A file that still matches is export's to replace or delete, and any other is the user's.
"""

import codecs
import filecmp
import hashlib
import logging
from contextlib import suppress
from pathlib import Path

from specserve.errors import SpecserveError
from specserve.exporting.conversion import converted_to_gguf, is_converted_from, size_and_date
from specserve.exporting.parts import CONFIG_FILE, COPIED_FILES, GGUF_FILE, Part
from specserve.exporting.staging import link
from specserve.files import write_json
from specserve.models.checkpoint import MTP_FILE, WEIGHTS_FILE, Checkpoint
from specserve.models.folder import GENERATION_FILE, MANIFEST_FILE, MANIFEST_VERSION, read_manifest
from specserve.outputs import set_aside

log = logging.getLogger(__name__)
TEXT_FILES = (CONFIG_FILE, *COPIED_FILES)
MODEL_WEIGHTS = (WEIGHTS_FILE, GGUF_FILE)
# An edited copy of one of these would make another model compute nonsense.
TIED_TO_WEIGHTS = (CONFIG_FILE, "tokenizer.json")


class Update:
    def __init__(self, folder: Path, part: Part) -> None:
        folder.mkdir(exist_ok=True)
        self._folder, self._part = folder, part
        manifest = read_manifest(folder)
        self._files: dict[str, str] = manifest.get("files", {})
        # For each file of weights, the fingerprint of the part that it was made from.
        self._sources: dict[str, str] = manifest.get("sources", {})
        if manifest and "files" not in manifest:
            self._adopt(manifest.get("weight_format", part.weight_format))

    def write_model(self, weights: Path) -> None:
        part = self._part
        for name in TEXT_FILES:
            self._write_text(name, part.text_files.get(name))
        # Weights in the other file format stay only while they are the same model's.
        for name in set(MODEL_WEIGHTS) - {part.weights_name}:
            if self._sources.get(name, part.fingerprint) != part.fingerprint:
                log.info("%s: removing the earlier model's %s", part.name, name)
                self.remove_weights(name)
        self.write_weights(part.weights_name, weights, part)

    def write_weights(self, name: str, weights: Path, source: Part) -> None:
        file = self._folder / name
        if not (file.exists() and filecmp.cmp(file, weights)):
            self.remove_weights(name)
        link(weights, file)
        self._files[name], self._sources[name] = size_and_date(file), source.fingerprint

    def remove_weights(self, name: str) -> None:
        file, written = self._folder / name, self._files.pop(name, None)
        self._sources.pop(name, None)
        if file.exists() and size_and_date(file) != written:
            self._set_aside(name, "it is not as export wrote it")
        file.unlink(missing_ok=True)

    def write_manifest(self) -> None:
        part, file = self._part, self._folder / MANIFEST_FILE
        origin = {"source_model": part.name} | ({"revision": part.commit} if part.commit else {})
        manifest = {"format_version": MANIFEST_VERSION, "weight_format": part.weight_format}
        file.unlink(missing_ok=True)
        record = {"files": self._files, "sources": self._sources}
        write_json(
            file, manifest | origin | {k: dict(sorted(v.items())) for k, v in record.items()}
        )

    def _write_text(self, name: str, content: bytes | None) -> None:
        """Without content, the source has no such file."""
        file, written = self._folder / name, self._files.pop(name, None)
        wanted = None if content is None else _digest(content)
        if wanted:
            self._files[name] = wanted
        if self._digest_of(name) not in (None, written, wanted):
            if written == wanted:
                log.info("%s: kept your %s", self._part.name, name)
                return
            if name not in TIED_TO_WEIGHTS:
                advice = "though the model's own has changed; delete it and export again for that"
                log.warning("%s: kept your %s, %s", self._part.name, name, advice)
                return
            self._set_aside(name, "you changed it, and this model needs its own")
        file.unlink(missing_ok=True)
        if content is not None:
            file.parent.mkdir(exist_ok=True)
            file.write_bytes(content)

    def _adopt(self, weight_format: str) -> None:
        """Makes a record for an export whose manifest has none, without deleting any text.

        Such an export left two kinds of file to the user: the generation config, and those that
        the source lacks. These stay if the model is the same.
        """
        part, present = self._part, {file.name for file in self._folder.iterdir()}
        weights = [name for name in MODEL_WEIGHTS if name in present]
        same = [name for name in weights if self._holds_part(name, weight_format)]
        own = present & {part.weights_name, MTP_FILE, *same}
        self._sources = dict.fromkeys(same, part.fingerprint)
        self._files = {name: size_and_date(self._folder / name) for name in own}
        self._files |= {name: _digest(text) for name, text in part.text_files.items()}
        doubtful = [name for name in weights if name not in own]
        for name in TEXT_FILES:
            differs = self._digest_of(name) not in (None, self._files.get(name))
            is_users = same and (name == GENERATION_FILE or name not in part.text_files)
            if differs and not is_users:
                doubtful.append(name)
        for name in doubtful:
            self._set_aside(name, "it is not this model's, and may be yours")

    def _holds_part(self, name: str, weight_format: str) -> bool:
        file, source = self._folder / name, self._part.folder
        with suppress(SpecserveError):
            if name == GGUF_FILE:
                return filecmp.cmp(file, converted_to_gguf(source, weight_format))
            return is_converted_from(Checkpoint([file]), source.checkpoint)
        return False

    def _digest_of(self, name: str) -> str | None:
        file = self._folder / name
        return _digest(file.read_bytes()) if file.exists() else None

    def _set_aside(self, name: str, reason: str) -> None:
        kept = set_aside(self._folder / name)
        log.warning("%s: moved %s to %s, since %s", self._part.name, name, kept.name, reason)


def _digest(text: bytes) -> str:
    """A file that Git or an editor gave other line ends or a byte order mark is unchanged."""
    return hashlib.sha256(text.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")).hexdigest()
