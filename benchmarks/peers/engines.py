"""Each peer, as a function from a prompt and a cap to the reply and its length in tokens."""

import subprocess
import sys
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import torch

from peers.weights import PEERS, as_gguf, as_q8
from specserve.bench.client import Client
from specserve.bench.deployment import MODEL_NAME, free_port
from specserve.errors import SpecserveError
from specserve.exporting.sources import fetch
from specserve.models.devices import multiplies_bf16
from specserve.models.tokenizer import Tokenizer

DRAFT_TOKENS = 4


@cache
def installed(peer: str) -> Path:
    """Returns the peer's environment, and installs it first if it is missing."""
    script = Path(__file__).parents[2] / "scripts/install-peers.sh"
    return Path(subprocess.check_output([script, peer], text=True).strip())


def chat(prompt: str) -> list[dict]:
    return [{"role": "user", "content": prompt}]


def over_http(client: Client):
    def ask(prompt, cap):
        body = {"model": MODEL_NAME, "messages": chat(prompt), "max_tokens": cap, "temperature": 0}
        reply = client.chat(body)
        return reply.text, reply.output_tokens

    return ask


@contextmanager
def llama_cpp(target: str, draft: str, bits: int, setting: tuple[int, float]):
    """`setting` is the most tokens that it drafts, and the least confidence. The draft is Q8_0."""
    model, (tokens, confidence) = as_q8(target) if bits == 8 else as_gguf(target), setting
    port, threads = free_port(), torch.get_num_threads()
    words = [installed("llama") / "bin/llama-server", "--model", model, "--threads", threads]
    words += ["--host", "127.0.0.1", "--port", port, "--ctx-size", 1024, "--parallel", 1]
    if tokens:
        words += ["--spec-type", "draft-simple", "--spec-draft-model", as_q8(draft)]
        words += ["--spec-draft-n-max", tokens, "--spec-draft-p-min", confidence]
    with (PEERS / "llama-server.log").open("w") as log:
        server = subprocess.Popen(list(map(str, words)), stdout=log, stderr=log)
    try:
        ask = over_http(Client(f"http://127.0.0.1:{port}/v1"))
        while not _answers(ask):
            if server.poll() is not None:
                raise SpecserveError(f"llama-server stopped: see {log.name}")
            time.sleep(0.5)
        yield ask
    finally:
        server.kill()
        server.wait()


@contextmanager
def openvino(target: str, draft: str | None):
    sys.path.extend(map(str, installed("openvino").glob("lib/*/site-packages")))
    import openvino_genai as genai

    def converted(model):
        """Its speculation reads only its own format, which it can save beside a GGUF file."""
        file = as_gguf(model)
        if not file.with_name("openvino_model.xml").exists():
            genai.LLMPipeline(file, "CPU", enable_save_ov_model=True)
        return file.parent

    extra = {"draft_model": genai.draft_model(converted(draft), "CPU")} if draft else {}
    pipeline = genai.LLMPipeline(converted(target), "CPU", **extra)
    tokenizer = Tokenizer(fetch(target))

    def ask(prompt, cap):
        text = tokenizer.decode(tokenizer.encode_chat(chat(prompt)), skip_special_tokens=False)
        config = genai.GenerationConfig(max_new_tokens=cap, apply_chat_template=False)
        config.num_assistant_tokens = DRAFT_TOKENS if draft else 0
        reply = pipeline.generate([text], config)
        return reply.texts[0], reply.perf_metrics.get_num_generated_tokens()

    yield ask


@contextmanager
def transformers(target: str, draft: str | None):
    from transformers import AutoModelForCausalLM

    dtype = torch.bfloat16 if multiplies_bf16(torch.device("cpu")) else torch.float32
    model, assistant = (
        name and AutoModelForCausalLM.from_pretrained(fetch(name), dtype=dtype)
        for name in (target, draft)
    )
    tokenizer = Tokenizer(fetch(target))

    def ask(prompt, cap):
        ids = torch.tensor([tokenizer.encode_chat(chat(prompt))])
        options = {"attention_mask": torch.ones_like(ids), "assistant_model": assistant}
        whole = model.generate(ids, max_new_tokens=cap, do_sample=False, **options)
        reply = whole[0, ids.shape[1] :].tolist()
        return tokenizer.decode(reply), len(reply)

    yield ask


def _answers(ask) -> bool:
    try:
        return bool(ask("Hi", 2))
    except SpecserveError:
        return False
