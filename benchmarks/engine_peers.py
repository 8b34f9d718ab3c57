"""The engine against others, on the same weights and requests. Each runs in its own process."""

import argparse
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import partial
from statistics import fmean, geometric_mean

from loads import CONFIGS, LOADS, TOKENS, print_row
from peers import libraries
from peers.llama_cpp import Drafting, llama_server

from specserve.bench.client import Client
from specserve.bench.deployment import MODEL_NAME, deployed
from specserve.bench.measurement import measure, warm_up
from specserve.bench.rounds import speed_up
from specserve.bench.workload import Workload
from specserve.stopping import stopping_on_sigterm

FAST_DRAFT, MTP = "fast-draft-1.7b", "mtp-360m"
TARGET, DRAFT = CONFIGS[FAST_DRAFT].model, CONFIGS[FAST_DRAFT].speculative_config.model
# No draft, then llama.cpp's default setting, then three others.
LLAMA_SETTINGS = [None, *(Drafting(DRAFT, *s) for s in [(3, 0), (3, 0.5), (7, 0.5), (7, 0.75)])]
SERVING_LOADS = ("chat", "reading 1500", "decoding after 1500", "8 users")


@dataclass
class Peer:
    start: Callable[[], AbstractContextManager[Client]]
    our_config: str = FAST_DRAFT
    weight_format: str = "fp16"
    loads: tuple[str, ...] = ("chat",)


def fastest_llama_server(weight_format: str) -> AbstractContextManager[Client]:
    speeds = {}
    for drafting in LLAMA_SETTINGS:
        with llama_server(TARGET, weight_format, drafting) as client:
            warm_up(client, MODEL_NAME)
            speeds[drafting] = measure(client, MODEL_NAME, Workload(2, 1, TOKENS)).tokens_per_second
        print(
            f"llama.cpp, {weight_format}, {drafting}: {speeds[drafting]:.1f} tokens/s", flush=True
        )
    return llama_server(TARGET, weight_format, max(speeds, key=speeds.get))


def llama_peers(weight_format: str) -> dict[str, Peer]:
    """llama.cpp cannot load our MTP head, so it serves the small model with no drafter."""
    large = partial(fastest_llama_server, weight_format)
    small = partial(llama_server, CONFIGS[MTP].model, weight_format, users=8)
    return {
        f"llama.cpp-1.7b-{weight_format}": Peer(large, FAST_DRAFT, weight_format),
        f"llama.cpp-360m-{weight_format}": Peer(small, MTP, weight_format, SERVING_LOADS),
    }


PEERS = {
    **llama_peers("fp16"),
    **llama_peers("int8"),
    "transformers-assisted": Peer(partial(libraries.transformers, TARGET, DRAFT)),
    "openvino": Peer(partial(libraries.openvino, TARGET, None)),
    "openvino-draft": Peer(partial(libraries.openvino, TARGET, DRAFT)),
}


def words_in_common(clients: list[Client]) -> float:
    """A peer that was set up wrongly would write something else."""
    shares = []
    for prompt in Workload(2, 1, TOKENS, first=20).to_send():
        replies = [client.chat({"model": MODEL_NAME} | prompt.body) for client in clients]
        shares.append(SequenceMatcher(None, *(reply.text.split() for reply in replies)).ratio())
    return fmean(shares)


def compare(name: str, peer: Peer, most_rounds: int | None) -> None:
    config = CONFIGS[peer.our_config].model_copy(update={"precision": peer.weight_format})
    with peer.start() as theirs, deployed(config) as ours:
        agreement = words_in_common([theirs, ours.client])  # This also warms both up.
        for load_name in peer.loads:
            load = LOADS[load_name]
            rounds = load.send({"theirs": theirs, "ours": ours.client}, most_rounds)
            speeds = (f"{geometric_mean(map(load.speed, each)):.1f}" for each in rounds.values())
            ratio = speed_up(rounds["theirs"], rounds["ours"], load.speed)
            print_row(name, load_name, *speeds, ratio, f"{agreement:.0%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", choices=PEERS, action="append", help="default: all")
    parser.add_argument("--rounds", type=int, choices=range(2, 13), metavar="N", help="at most")
    args = parser.parse_args()
    print_row("Peer", "Load", "Its tokens/s", "Ours", "Ours over it", "Words in common")
    for name in args.peer or PEERS:
        compare(name, PEERS[name], args.rounds)


if __name__ == "__main__":
    with stopping_on_sigterm():
        main()
