"""Finds a model by id: a local folder, a bundled head, or the Hugging Face Hub."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from specserve.errors import SpecserveError
from specserve.files import read_json
from specserve.models.config import DecoderConfig
from specserve.models.config_formats import AUTO

BUNDLED_PREFIX = "bundled/"
BUNDLED_HEADS = Path(__file__).parents[1] / "heads"
HUB_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
HUB_FILES = ["*.json", "*.jinja", "model*.safetensors", "mtp.safetensors"]
PICKLED_FILES = ["pytorch_model*.bin"]
# Subfolders hold other builds of the model. Only their chat templates are needed.
OTHER_BUILDS = ["*/*.json", "*/*.safetensors", "*/*.bin"]
GATED_ADVICE = "Accept the model's terms on the Hub, then run `hf auth login` or set HF_TOKEN."


def fetch(source: str, config_format: str = AUTO, revision: str | None = None) -> Path:
    """Downloads no weights that the config shows to be of no use."""
    if folder := _find_here(source):
        if revision:
            raise SpecserveError(f"--revision is for a model on the Hub, but {source} is a folder")
        return folder
    # A branch can move between two requests, and a mirror can list a commit that it lacks.
    commit = check_before_download(source, config_format, revision) or revision
    folder = _download(source, commit, HUB_FILES)
    if not any(folder.glob("model*.safetensors")):
        folder = _download(source, commit, PICKLED_FILES)
    if not any(file.suffix in (".safetensors", ".bin") for file in folder.iterdir()):
        _check_access(source)
    return folder


def check_before_download(
    source: str, config_format: str = AUTO, revision: str | None = None
) -> str | None:
    """Refuses a model on the Hub by its config.json, and returns the commit that was checked.

    A plugin's format is left to the plugin.
    """
    if _find_here(source) or config_format not in (AUTO, "hf"):
        return None
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    # Without the file, the download that follows finds another format's config, or says why not.
    with _hub_errors(source), suppress(EntryNotFoundError):
        config = Path(hf_hub_download(source, "config.json", revision=revision))
        DecoderConfig.parse(read_json(config), source)
        return config.parent.name
    return None


def current_commit(source: str) -> str | None:
    """Returns the commit that `fetch` would get. None for a folder, or where it would fail."""
    with suppress(SpecserveError):
        return check_before_download(source)
    return None


def _find_here(source: str) -> Path | None:
    """None for a model on the Hub."""
    local = Path(source).expanduser()
    if local.is_dir() and any(each.is_file() for each in local.iterdir()):
        return local
    if source.startswith(BUNDLED_PREFIX):
        heads = {
            BUNDLED_PREFIX + each.parent.name: each.parent
            for each in BUNDLED_HEADS.glob("*/config.json")
        }
        if source not in heads:
            raise SpecserveError(f"there is no {source}; these exist: {', '.join(sorted(heads))}")
        return heads[source]
    if not HUB_ID.fullmatch(source):
        raise SpecserveError(f"there is no model in the folder {local.absolute()}")
    return None


def folder_name(source: str) -> str:
    """Where a source goes in a repository: an id as it is, any other path by its last part."""
    if HUB_ID.fullmatch(source):
        return source
    return Path(os.path.normpath(Path(source).expanduser().absolute())).name


def _download(model_id: str, commit: str | None, files: list[str]) -> Path:
    from huggingface_hub import snapshot_download

    with _hub_errors(model_id):
        return Path(
            snapshot_download(
                model_id, revision=commit, allow_patterns=files, ignore_patterns=OTHER_BUILDS
            )
        )


def _check_access(model_id: str) -> None:
    """When the Hub refuses, the library returns what it has cached, even only the config."""
    from huggingface_hub import model_info

    with _hub_errors(model_id):
        model_info(model_id)


@contextmanager
def _hub_errors(model_id: str) -> Iterator[None]:
    try:
        yield
    except SpecserveError:
        raise
    except Exception as error:  # The Hub's errors, and those of whichever HTTP client it uses.
        raise SpecserveError(
            f"{model_id} is not a folder here, and cannot be downloaded: {_reason(error)}"
        ) from error


def _reason(error: BaseException) -> str:
    """All that the Hub said. The library wraps some refusals in advice to check the connection."""
    from huggingface_hub.errors import GatedRepoError, HfHubHTTPError

    cause: BaseException | None = error
    while cause and not isinstance(cause, HfHubHTTPError):
        cause = cause.__cause__
    said = " ".join(str(cause or error).split()) or type(error).__name__
    return f"{said} {GATED_ADVICE}" if isinstance(cause, GatedRepoError) else said
