"""A candidate as flags: for specserve, and as near as other engines come."""

import json
import os
import shlex
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from specserve.bench.deployment import server_flags
from specserve.bench.recipes import Config
from specserve.drafters.plan import DEFAULT_LOOKUP
from specserve.exporting.sources import BUNDLED_PREFIX, fetch
from specserve.files import Json
from specserve.tuning.candidates import LOOKUP, Candidate
from specserve.tuning.outcome import Outcome
from specserve.tuning.race import LEAST_GAIN

PORT = 8000
# The others draft a fixed number of tokens. Count the positions accepted at least this often.
WORTH_DRAFTING = 0.15
MATCH = 4  # They do not weigh a match by its length, so it has to be a sure one.
SGLANG_NAMES = {
    LOOKUP: "NGRAM",
    "draft_model": "STANDALONE",
    "eagle3": "EAGLE3",
    "mtp": "NEXTN",
    "dflash": "DFLASH",
}
LLAMA_CPP_NAMES = {
    LOOKUP: "ngram-simple",
    "draft_model": "draft-simple",
    "eagle3": "draft-eagle3",
    "mtp": "draft-mtp",
    "dflash": "draft-dflash",
}


@dataclass
class Advice:
    flags: list[str]
    notes: list[str]


def command_line(words: list[str]) -> str:
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def serve_command(config: Config, folder: Path, name: str) -> str:
    place = ["--model_path", str(folder), "--model_name", name, "--rest_port", str(PORT)]
    return command_line(["specserve", "serve", *place, *server_flags(config)])


def elsewhere(best: Outcome, outcomes: list[Outcome]) -> dict[str, Advice]:
    """By engine. One that cannot run the best method gets the fastest that it can."""

    def advise(flags_for: Callable[..., Advice], chains: bool) -> Advice:
        chosen, notes = best, []
        if lack := _lack(best.candidate, chains):
            usable = [each for each in outcomes if not _lack(each.candidate, chains)]
            chosen = max(usable, key=lambda each: each.speed_up.value)
            if chosen.speed_up.value < LEAST_GAIN:
                return Advice([], [f"It cannot {lack}, and no other method gained here."])
            notes = [f"It cannot {lack}. These flags are for {chosen.name}, the next best."]
        # The parts of a chain get the counts that suited them alone.
        alone = {each.candidate: each for each in outcomes}
        advice = flags_for(*(alone[part] for part in chosen.candidate.parts))
        return Advice(advice.flags, notes + advice.notes)

    return {
        "vLLM": advise(_vllm, chains=False),
        "SGLang": advise(_sglang, chains=False),
        "llama.cpp": advise(_llama_cpp, chains=True),
    }


def _lack(candidate: Candidate, chains: bool) -> str | None:
    # Their MTP code belongs to the architectures that are published with such a layer.
    if any(part.method == "mtp" and part.draft for part in candidate.parts):
        return "load an MTP head that is not the model's own"
    return None if chains or len(candidate.parts) == 1 else "chain two methods"


def _vllm(outcome: Outcome) -> Advice:
    config: Json = {"method": outcome.candidate.method}
    if draft := _draft(outcome.candidate):
        config["model"] = draft
    config["num_speculative_tokens"] = _count(outcome)
    if outcome.candidate.method == LOOKUP:
        config |= {"prompt_lookup_min": MATCH, "prompt_lookup_max": DEFAULT_LOOKUP[1]}
    return Advice(["--speculative-config", json.dumps(config)], [])


def _sglang(outcome: Outcome) -> Advice:
    candidate, count = outcome.candidate, _count(outcome)
    flags = ["--speculative-algorithm", SGLANG_NAMES[candidate.method]]
    if draft := _draft(candidate):
        flags += ["--speculative-draft-model-path", draft]
    if candidate.method not in (LOOKUP, "dflash"):  # A block takes one step.
        flags += ["--speculative-num-steps", str(count), "--speculative-eagle-topk", "1"]
    if candidate.method != LOOKUP:  # Its lookup drafts a tree, which our counts say nothing about.
        flags += ["--speculative-num-draft-tokens", str(count + 1)]  # With the last sure token.
    return Advice(flags, [])


def _llama_cpp(*parts: Outcome) -> Advice:
    flags = ["--spec-type", ",".join(LLAMA_CPP_NAMES[each.candidate.method] for each in parts)]
    notes = []
    for part in parts:
        if part.candidate.method == LOOKUP:
            flags += ["--spec-ngram-simple-size-n", str(MATCH)]
            # It drops a draft that is shorter than the match.
            flags += ["--spec-ngram-simple-size-m", str(max(_count(part), MATCH))]
            continue
        flags += ["--spec-draft-n-max", str(_count(part))]
        if draft := _draft(part.candidate):
            flags += ["--spec-draft-model", "draft.gguf"]
            notes.append(f"First make draft.gguf from {draft}, with its convert_hf_to_gguf.py.")
    return Advice(flags, notes)


def _count(part: Outcome) -> int:
    return max(sum(share >= WORTH_DRAFTING for share in part.by_position), 1)


def _draft(candidate: Candidate) -> str | None:
    """Only specserve knows the ids of bundled heads."""
    draft = candidate.draft
    return str(fetch(draft)) if draft and draft.startswith(BUNDLED_PREFIX) else draft
