"""Peers that are Python libraries. Each model is loaded in a process that ends after its use.

So no engine's memory or threads are still there when the next one is loaded.
"""

import multiprocessing
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from peers.preparation import as_gguf, installed
from specserve.bench.client import Client, Timing
from specserve.exporting.sources import fetch
from specserve.files import Json
from specserve.models.tokenizer import Tokenizer

DRAFT_TOKENS = 4


class LibraryClient(Client):
    """Answers as a server would, but with no HTTP. A reply arrives whole, and not as a stream."""

    def __init__(self, process: ProcessPoolExecutor, model: str, generate, *models) -> None:
        super().__init__(base_url="")
        self._process, self._generate, self._models = process, generate, models
        self._tokenizer = Tokenizer(fetch(model))

    def chat(self, body: Json) -> Timing:
        started, prompt = time.perf_counter(), self._tokenizer.encode_chat(body["messages"])
        call = self._process.submit(self._generate, *self._models, prompt, body["max_tokens"])
        reply, seconds = call.result(), time.perf_counter() - started
        return Timing(seconds, seconds, len(prompt), len(reply), self._tokenizer.decode(reply))

    def metrics(self) -> dict[str, float]:
        return {}


def _new_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


@contextmanager
def transformers(target: str, draft: str) -> Iterator[Client]:
    with _new_process() as process:
        yield LibraryClient(process, target, _transformers_generate, target, draft)


@cache
def _transformers_model(name: str):
    import torch
    from transformers import AutoModelForCausalLM

    from specserve.models.devices import multiplies_bf16

    dtype = torch.bfloat16 if multiplies_bf16(torch.device("cpu")) else torch.float32
    return AutoModelForCausalLM.from_pretrained(fetch(name), dtype=dtype)


def _transformers_generate(target: str, draft: str, prompt: list[int], cap: int) -> list[int]:
    import torch

    ids = torch.tensor([prompt])
    whole = _transformers_model(target).generate(
        ids,
        attention_mask=torch.ones_like(ids),
        assistant_model=_transformers_model(draft),
        max_new_tokens=cap,
        do_sample=False,
    )
    return whole[0, len(prompt) :].tolist()


@contextmanager
def openvino(target: str, draft: str | None) -> Iterator[Client]:
    folders = [name and _as_openvino(name) for name in (target, draft)]
    with _new_process() as process:
        yield LibraryClient(process, target, _openvino_generate, *folders)


def _as_openvino(model: str) -> Path:
    """Its speculation reads only its own format, which it can save beside a GGUF file."""
    file = as_gguf(model, "fp16")
    if not file.with_name("openvino_model.xml").exists():
        with _new_process() as process:
            process.submit(_save_as_openvino, file).result()
    return file.parent


def _save_as_openvino(file: Path) -> None:
    _genai().LLMPipeline(file, "CPU", enable_save_ov_model=True)


@cache
def _genai():
    sys.path.extend(map(str, installed("openvino").glob("lib/*/site-packages")))
    import openvino_genai

    return openvino_genai


@cache
def _openvino_pipeline(target: Path, draft: Path | None):
    extra = {"draft_model": _genai().draft_model(draft, "CPU")} if draft else {}
    return _genai().LLMPipeline(target, "CPU", **extra)


def _openvino_generate(target: Path, draft: Path | None, prompt: list[int], cap: int) -> list[int]:
    config = _genai().GenerationConfig(max_new_tokens=cap)
    config.num_assistant_tokens = DRAFT_TOKENS if draft else 0

    import numpy as np
    from openvino import Tensor  # `_genai` has put it on the path.

    ids = Tensor(np.array([prompt], np.int64))
    return _openvino_pipeline(target, draft).generate(ids, config).tokens[0]
