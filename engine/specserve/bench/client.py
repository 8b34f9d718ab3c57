"""Talks to any OpenAI-compatible server, and times what it streams."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit

import requests
from prometheus_client.parser import text_string_to_metric_families

from specserve.errors import SpecserveError
from specserve.files import Json

SILENCE_SECONDS = 600
LOOPBACK = ("127.0.0.1", "localhost", "::1")
# Where else a server puts the tokens that it has written.
# A thought counts as text, since a short reply may have nothing else to compare.
TEXTS = ("reasoning_content", "reasoning", "content")


@dataclass
class Timing:
    first_token: float  # Seconds after sending, as is the next.
    last_token: float
    prompt_tokens: int
    output_tokens: int
    text: str


@dataclass
class Step:
    accepted: list[str]
    own: list[str]
    rejected: list[str]
    source: str | None = None  # Only from a server that chains two methods.


@dataclass
class Client:
    base_url: str  # With its /v1 or /v3.
    api_key: str | None = None

    def first_model(self) -> str:
        with self._open("GET", f"{self.base_url}/models") as response:
            return str(response.json()["data"][0]["id"])

    def chat(self, body: Json) -> Timing:
        """Or a text completion, for a body with a `prompt`."""
        route = "completions" if "prompt" in body else "chat/completions"
        body = body | {"stream": True, "stream_options": {"include_usage": True}}
        times, text, usage, sent = [], "", None, time.perf_counter()
        with self._open("POST", f"{self.base_url}/{route}", body) as response:
            for line in response.iter_lines():
                if not line.startswith(b"data:") or line.endswith(b"[DONE]"):
                    continue
                event = json.loads(line[5:])
                if event.get("error"):
                    raise SpecserveError(f"the server failed mid-reply: {event['error']}")
                usage = event.get("usage") or usage
                for choice in event.get("choices") or []:
                    delta = choice.get("delta") or {}
                    piece = choice.get("text") or "".join(delta.get(key) or "" for key in TEXTS)
                    # Some servers send the role at once, before they have any token.
                    if piece or delta.get("tool_calls") or choice.get("finish_reason"):
                        times.append(time.perf_counter() - sent)
                        text += piece
            if not (usage and times):
                raise SpecserveError(f"{self.base_url} ended its stream without text or usage")
            return Timing(
                times[0], times[-1], usage["prompt_tokens"], usage["completion_tokens"], text
            )

    def steps(self, body: Json) -> list[Step]:
        """Only specserve tells them."""
        url = f"{self.base_url}/chat/completions"
        with self._open("POST", url, body | {"return_steps": True}) as response:
            return [Step(**step) for step in response.json()["choices"][0]["steps"]]

    def metrics(self) -> dict[str, float]:
        """By name, then position, method or source; summed over other labels. May be empty."""
        address = urlsplit(self.base_url)
        totals: dict[str, float] = {}
        try:
            with self._open("GET", f"{address.scheme}://{address.netloc}/metrics") as response:
                families = list(text_string_to_metric_families(response.text))
        except SpecserveError:
            return totals
        for sample in (sample for family in families for sample in family.samples):
            label = next(filter(None, map(sample.labels.get, ("position", "method", "source"))), "")
            key = f"{sample.name} {label}" if label else sample.name
            totals[key] = totals.get(key, 0) + sample.value
        return totals

    @contextmanager
    def _open(self, method: str, url: str, body: Json | None = None) -> Iterator[requests.Response]:
        headers = {"Authorization": f"Bearer {self.api_key}"} if self.api_key else {}
        try:
            with requests.Session() as session:
                session.trust_env = urlsplit(url).hostname not in LOOPBACK  # No proxy for those.
                response = session.request(
                    method, url, json=body, headers=headers, stream=True, timeout=SILENCE_SECONDS
                )
                if not response.ok:
                    raise SpecserveError(
                        f"{url} gave {response.status_code}: {response.text[:300]}"
                    )
                with response:
                    yield response
        except requests.ConnectionError as error:
            raise SpecserveError(f"no server answers at {url}") from error
        except (requests.RequestException, ValueError, LookupError, TypeError) as error:
            raise SpecserveError(f"no usable answer from {url}: {error!r}") from error
