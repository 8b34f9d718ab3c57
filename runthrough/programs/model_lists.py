"""The JSON file in which a server finds several models."""

from typing import Any

_MODELS, _GRAPHS = "model_config_list", "mediapipe_config_list"


def listed_paths(document: Any) -> dict[str, str] | None:
    """Each model's folder, from the file's own. None if this is no such list."""
    try:
        entries = [item["config"] for item in document.get(_MODELS, [])] + document.get(_GRAPHS, [])
        return {str(entry["name"]): str(entry.get("base_path", entry["name"])) for entry in entries}
    except (AttributeError, KeyError, TypeError):
        return None
