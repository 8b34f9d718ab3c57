"""Puts a model and its draft into a repository: all of it, or nothing."""

from pathlib import Path

from specserve.drafters.identify import identify
from specserve.errors import SpecserveError
from specserve.exporting.parts import Part
from specserve.exporting.staging import staged
from specserve.exporting.updating import Update
from specserve.models.checkpoint import MTP_FILE
from specserve.models.folder import MANIFEST_FILE, read_manifest
from specserve.outputs import Output, locked

MANIFEST = Output("export", keys=["format_version", "source_model"])


def check_destination(folder: Path, flag: str = "--model_repository_path") -> None:
    read_manifest(folder)  # Refuses a later release's.
    MANIFEST.check_folder(folder / MANIFEST_FILE, flag)


def export(target: Part, draft: Part | None, repository: Path) -> tuple[Path, str]:
    """Returns the model's folder, and the draft's path from there."""
    destination = repository / target.name
    _ = target.folder.config, target.folder.end_tokens  # Refuse before the slow part.
    method = identify(draft.folder, target.folder) if draft else None
    if target.as_gguf:
        _check_gguf(target, draft, method)
    draft_path = draft.name.replace("/", "-") if draft and method != "mtp" else "."
    with locked(destination.resolve().parent):  # Another export may be swapping the folder.
        check_destination(destination)
        check_destination(destination / draft_path)

    # Converting comes first, so that the folder is locked and copied for only a moment.
    weights = target.weights()
    draft_weights = draft.weights() if draft and draft.folder is not target.folder else None
    with staged(destination) as staging:
        model = Update(staging, target)
        model.write_model(weights)
        if draft and not draft_weights:
            model.remove_weights(MTP_FILE)  # It would be served in place of the model's own layer.
        elif draft and draft_weights and method == "mtp":
            model.write_weights(MTP_FILE, draft_weights, draft)
        elif draft and draft_weights:
            beside = Update(staging / draft_path, draft)
            beside.write_model(draft_weights)
            beside.write_manifest()
        model.write_manifest()
    return destination, draft_path


def _check_gguf(target: Part, draft: Part | None, method: str | None) -> None:
    from specserve.exporting.gguf_file import check_convertible

    if draft and method != "fast_draft":
        raise SpecserveError(
            f"the draft {draft.name} is a head for {method}; "
            "only a whole model can be written as GGUF"
        )
    for part in filter(None, (target, draft)):
        check_convertible(part.folder)
