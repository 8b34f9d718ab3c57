"""The engine beside transformers on a GPU, with seeded random weights in real models' shapes.

Both run in this process on the same tensors, and take turns. Nothing is downloaded.
"""

import argparse
import random
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median

import tokenizers
import torch
from transformers import AutoModelForCausalLM, LlamaConfig

from specserve.backends.base import Pass, Segment
from specserve.backends.choice import choose_backend
from specserve.bench.verdict import Ratio
from specserve.decoding.generation import Generation
from specserve.decoding.loading import load_engine
from specserve.decoding.settings import Limits, Request
from specserve.decoding.speculation import Speculation, SpeculativeConfig
from specserve.drafters.plan import Plan
from specserve.models.folder import ModelFolder
from specserve.sampling.settings import Sampling

SIZES = ("vocab_size", "hidden_size", "intermediate_size", "num_hidden_layers")
SIZES += ("num_attention_heads", "num_key_value_heads", "tie_word_embeddings")
SHAPES = {
    "tiny": (512, 64, 128, 4, 4, 2, True),  # To try this script, also on a CPU
    "1.7B": (49152, 2048, 8192, 24, 32, 32, True),  # SmolLM2-1.7B
    "8B": (128256, 4096, 14336, 32, 32, 8, False),  # Llama 3.1 8B
}
# Users, tokens in each prompt, tokens in each reply, and the temperature.
LOADS = {
    "One user": (1, 64, 64, 0.0),
    "One user, sampling": (1, 64, 64, 0.8),
    "8 users": (8, 64, 64, 0.0),
    "32 users, sampling": (32, 64, 64, 0.8),
    "Reading 1,500 tokens": (1, 1500, 1, 0.0),
    "1,500 tokens and a reply": (1, 1500, 64, 0.0),
}
TOP_P, DRAFT_LAYERS, DRAFT_TOKENS, VERIFIED = 0.9, 2, 4, (1, 4, 8, 16, 32)


class InMemory:
    """Stands for a checkpoint, so that gigabytes need not go through the disk."""

    weight_format = exported_format = "fp16"

    def __init__(self, model) -> None:
        self._tensors = model.state_dict()

    def __contains__(self, name: str) -> bool:
        return name in self._tensors

    def view(self, name: str) -> torch.Tensor:
        return self._tensors[name]


def random_model(shape: str, device: torch.device, **changes):
    sizes = dict(zip(SIZES, SHAPES[shape], strict=True)) | changes
    config = LlamaConfig(**sizes, max_position_embeddings=8192, eos_token_id=None)
    torch.manual_seed(0)
    with device:
        return AutoModelForCausalLM.from_config(config, dtype=torch.float16).eval()


def as_folder(model, path: Path) -> ModelFolder:
    model.config.save_pretrained(path)
    words = {f"w{token}": token for token in range(model.config.vocab_size)}
    tokenizers.Tokenizer(tokenizers.models.WordLevel(words)).save(str(path / "tokenizer.json"))
    folder = ModelFolder.open(path)
    folder.checkpoint = InMemory(model)
    return folder


def perfect_draft(model, shape: str):
    """Returns the model's first layers, and silences its others so that the two agree."""
    for layer in model.model.layers[DRAFT_LAYERS:]:
        layer.self_attn.o_proj.weight.mul_(1e-4)
        layer.mlp.down_proj.weight.mul_(1e-4)
    draft = random_model(shape, model.device, num_hidden_layers=DRAFT_LAYERS)
    draft.load_state_dict(model.state_dict(), strict=False)
    draft.generation_config.update(
        num_assistant_tokens=DRAFT_TOKENS,
        num_assistant_tokens_schedule="constant",
        assistant_confidence_threshold=0.0,
    )
    return draft


def ours(engine, prompts, tokens, temperature):
    plan = Plan.chain(DRAFT_TOKENS) if engine.drafter else Plan()
    generations = []
    for prompt in prompts:
        sampling = Sampling(temperature, top_p=TOP_P, seed=sum(prompt))
        request = Request(prompt, tokens, sampling, plan)
        generations.append(Generation(request, engine.target.folder.tokenizer, lambda _: None))
    engine.scheduler.waiting.extend(generations)
    while engine.scheduler.waiting or engine.scheduler.running:
        engine.step()
    return [generation.output for generation in generations]


def theirs(model, prompts, tokens, temperature, **options):
    ids = torch.tensor(prompts, device=model.device)
    if temperature:
        options |= {"do_sample": True, "temperature": temperature, "top_p": TOP_P, "top_k": 0}
    options |= {"attention_mask": torch.ones_like(ids), "max_new_tokens": tokens}
    return model.generate(ids, **options)[:, ids.shape[1] :].tolist()


def compare(name: str, load, peer, engine, rounds: int) -> None:
    """The first two rounds are not counted, since they capture and compile."""
    users, length, tokens, temperature = load
    seconds, replies = {peer: [], engine: []}, {}
    for number in range(2 + rounds):
        rng = random.Random(number)
        prompts = [rng.choices(range(512), k=length) for _ in range(users)]
        for generate in list(seconds)[:: -1 if number % 2 else 1]:
            started = time.perf_counter()
            replies[generate] = generate(prompts, tokens, temperature)
            seconds[generate].append(time.perf_counter() - started)
            assert [len(reply) for reply in replies[generate]] == [tokens] * users
    count = users * (tokens if tokens > 1 else length)
    speeds = [[count / each for each in times[2:]] for times in seconds.values()]
    # An engine that was set up wrongly would write something else from the start.
    same = sum(a[0] == b[0] for a, b in zip(*replies.values(), strict=True))
    cells = [name, *(f"{median(each):.0f}" for each in speeds), Ratio.of(*speeds)]
    print("|", *(f"{cell} |" for cell in cells), "|" if temperature else f"{same} of {users} |")


def report_verification(model, context: int) -> None:
    """Times passes over a few new tokens, and compares their first token's logits."""
    cache, seconds, logits = model.new_cache(), {count: [] for count in VERIFIED}, {}
    text = random.Random(0).choices(range(512), k=context + max(VERIFIED))
    model.forward(Pass(text[:context], [Segment(cache, context)]))
    for _ in range(15):
        for count in VERIFIED:
            started = time.perf_counter()
            work = Pass(text[context : context + count], [Segment(cache, count, count)])
            logits[count] = model.forward(work).logits[0].cpu()
            seconds[count].append(time.perf_counter() - started)
            cache.roll_back(context)
    times = ", ".join(f"{1000 * median(each):.1f}" for each in seconds.values())
    drift = max(torch.dist(each, logits[1]) for each in logits.values()) / logits[1].norm()
    print(f"After {context} tokens, passes over {VERIFIED} take {times} ms; drift {drift:.0e}.")


@torch.no_grad()
def measure(shape: str, args: argparse.Namespace, path: Path) -> None:
    backend = choose_backend("torch", args.target_device)
    model, limits = random_model(shape, backend.device), Limits(prefix_caching=False)
    load = partial(load_engine, as_folder(model, path / "target"), limits=limits, backend=backend)
    engine, one_user = load(), LOADS["One user"]
    print(f"\n{shape}, random weights in fp16; {backend.describe()}; torch {torch.__version__}")
    with torch.inference_mode():
        for context in (64, 1500):
            report_verification(engine.target.model, context)
    print("| Load | transformers, tokens/s | Ours | Ours over it (95%) | Same first token |")
    for name, each in LOADS.items():
        compare(name, each, partial(theirs, model), partial(ours, engine), args.rounds)
    if args.compiled:
        peer = partial(theirs, model, cache_implementation="static")
        compare("One user, theirs compiled", one_user, peer, partial(ours, engine), args.rounds)

    draft = perfect_draft(model, shape)
    engine = load(Speculation("fast_draft", as_folder(draft, path / "draft"), SpeculativeConfig()))
    peer = partial(theirs, model, assistant_model=draft)
    compare("One user, a perfect draft", one_user, peer, partial(ours, engine), args.rounds)
    accepted = engine.totals.accepted_by.total() / engine.totals.drafted_tokens
    print(f"That draft is contrived, and {accepted:.0%} of its guesses were accepted.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", choices=SHAPES, nargs="+", default=["1.7B", "8B"])
    parser.add_argument("--rounds", type=int, choices=range(2, 31), default=5, metavar="N")
    parser.add_argument("--target_device", default="CUDA")
    parser.add_argument("--compiled", action="store_true", help="also try a static cache")
    args = parser.parse_args()
    for shape in args.shape:
        with tempfile.TemporaryDirectory() as path:
            measure(shape, args, Path(path))


if __name__ == "__main__":
    main()
