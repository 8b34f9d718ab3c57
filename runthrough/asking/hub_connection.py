"""One request to the hub, and what each of its answers means.

The hub's own client is not used, since it would download a whole file of weights from a mirror
that ignores `Range`.
"""

from collections.abc import Mapping
from pathlib import Path

import requests

from runthrough.models.files import MAX_BYTES, Missing, NotAsked
from runthrough.run.isolation.workspace import user_cache

TIMEOUT = 10  # The hub's own client waits as many seconds.
_TRUE = ("1", "ON", "YES", "TRUE")
# This is what the hub tells someone with no token about a model that is missing or private.
_NOT_PUBLIC = "Invalid username or password."


class HubConnection:
    """Reads the variables that the hub's own client reads."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        variable = environment.get
        self.endpoint = (variable("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
        offline = variable("HF_HUB_OFFLINE") or variable("TRANSFORMERS_OFFLINE") or ""
        self.is_offline = offline.upper() in _TRUE
        self.token = _token(environment)
        timeout = variable("HF_HUB_DOWNLOAD_TIMEOUT", "")
        self._timeout = (timeout.isdecimal() and int(timeout)) or TIMEOUT
        self._why_stopped = "offline mode is on" if self.is_offline else ""
        self._has_answered = False

    def get(self, path: str, start: int = 0, length: int | None = None) -> bytes:
        """Returns a small file, or `length` bytes of any file."""
        if self._why_stopped:
            raise NotAsked(self._why_stopped)
        headers = {"User-Agent": "runthrough"}
        headers |= {"Authorization": f"Bearer {self.token}"} if self.token else {}
        if length:
            headers["Range"] = f"bytes={start}-{start + length - 1}"
            headers["Accept-Encoding"] = "identity"
        url = f"{self.endpoint}/{path}"
        try:
            # On a redirect to another host, requests drops the token.
            with requests.get(url, headers=headers, stream=True, timeout=self._timeout) as answer:
                self._has_answered = True
                if not answer.ok:
                    raise self._refusal(answer)
                if length and answer.status_code != 206:
                    return _body(answer, start + length)[start:]
                return _body(answer, length)
        except (requests.RequestException, ValueError) as error:
            # The error's own text may quote the token, or a password in the address.
            reason = f"the hub cannot be reached ({type(error).__name__})"
            if not self._has_answered:  # Otherwise each further model would wait as long.
                self._why_stopped = reason
            raise NotAsked(reason) from error

    def _refusal(self, answer: requests.Response) -> Missing | NotAsked:
        """A bare 401, 403 or 404 proves nothing: mirrors and proxies give it for real models."""
        status, code = answer.status_code, answer.headers.get("X-Error-Code")
        if code == "GatedRepo":
            return NotAsked("it is gated; accept its terms on the hub, and set HF_TOKEN")
        if code == "RevisionNotFound":
            return Missing("the hub has no such revision", is_revision=True)
        if status == 401 and self.token:
            return NotAsked("the hub does not accept the token")
        if code == "RepoNotFound" or answer.headers.get("X-Error-Message") == _NOT_PUBLIC:
            return Missing("that the token may see" if self.token else "that is public")
        if status == 429:
            self._why_stopped = "the hub's rate limit is reached"
            return NotAsked(self._why_stopped)
        return NotAsked(f"the hub answered {status}")


def _body(answer: requests.Response, length: int | None) -> bytes:
    """Reads no further than `length`, however much is sent."""
    body = bytearray()
    for chunk in answer.iter_content(min(length or MAX_BYTES, 1 << 16)):
        body += chunk
        if length and len(body) >= length:
            return bytes(body[:length])
        if len(body) > MAX_BYTES:
            raise NotAsked(f"one of its files has more than {MAX_BYTES // 10**6} MB")
    return bytes(body)


def _token(environment: Mapping[str, str]) -> str:
    """Returns the token in the environment, or else the one that a login has saved."""
    variable = environment.get
    if variable("HF_HUB_DISABLE_IMPLICIT_TOKEN", "").upper() in _TRUE:
        return ""
    home = Path(variable("HF_HOME") or user_cache() / "huggingface")
    file = Path(variable("HF_TOKEN_PATH") or home / "token").expanduser()
    try:
        return (variable("HF_TOKEN") or file.read_text("utf-8", "replace")).strip()
    except OSError:
        return ""
