"""Serve a model over HTTP, with or without a draft."""

import argparse
import gc
import os
import signal
import sys

from specserve.commands import options
from specserve.decoding.settings import Limits
from specserve.sampling.settings import SamplingMode

EXAMPLE = """--model_path models/HuggingFaceTB/SmolLM2-360M-Instruct --model_name smollm2 \\
    --rest_port 8000 --draft_model_path bundled-smollm2-360m-eagle3"""


def configure(parser: argparse.ArgumentParser) -> None:
    add, limits, count = parser.add_argument, Limits(), options.between(1, 65536)
    add("--model_path", required=True, type=options.path, metavar="DIR", help="the model's folder")
    add("--model_name", required=True, metavar="NAME", help="the name that requests must use")
    add("--rest_port", required=True, type=options.between(1, 65535), metavar="N", help="for HTTP")
    add(
        "--rest_bind_address",
        default=os.environ.get("SPECSERVE_BIND_ADDRESS", "127.0.0.1"),
        metavar="ADDRESS",
        help="default: $SPECSERVE_BIND_ADDRESS, else loopback",
    )
    add(
        "--draft_model_path",
        metavar="DIR",
        help="the draft's folder, relative to the model's; . is the model's own MTP head",
    )
    add(
        "--speculative-config",
        metavar="JSON",
        help="vLLM's form: method, model, num_speculative_tokens, prompt_lookup_min and _max. "
        "A method such as ngram+mtp uses lookup where it has a match, and the drafter elsewhere",
    )
    options.add_device(parser, "CPU")
    add(
        "--backend",
        default="auto",
        type=str.lower,
        choices=("auto", "native", "torch"),
        help="what runs the model (default: auto, which is native on a CPU where it can be)",
    )
    options.add_config_formats(parser)
    add(
        "--sampling_mode",
        default="FULL",
        type=str.upper,
        choices=[mode.value for mode in SamplingMode],
        help="the filters left out of sampling (default: FULL, which has all)",
    )
    add("--enforce_eager", action="store_true", help="do not capture the sampling step")
    add(
        "--api_key",
        default=os.environ.get("SPECSERVE_API_KEY"),
        metavar="KEY",
        help="a bearer token that requests must carry (default: $SPECSERVE_API_KEY)",
    )
    add(
        "--cache_size",
        default=limits.cache_bytes / 1e9,
        type=options.between(0.0, 1e6),
        metavar="GB",
        help="the most that the KV cache grows to (default: %(default)s)",
    )
    for flag, default, meaning in (
        ("--max_num_seqs", limits.max_running, "replies written at once"),
        ("--max_queue_size", limits.max_waiting, "replies that may wait; then 429"),
        ("--max_num_batched_tokens", limits.prefill_tokens, "prompt tokens read in one step"),
    ):
        add(flag, default=default, type=count, metavar="N", help=f"{meaning} (default: {default})")
    add(
        "--enable_prefix_caching",
        default="true",
        type=str.lower,
        choices=("true", "false"),
        help="reuse the work done on prompts that start alike (default: true)",
    )


def execute(args: argparse.Namespace) -> None:
    # The objects made while starting all stay. Searching them for garbage would slow the start,
    # and would later stall a step.
    gc.disable()
    try:
        _load_and_serve(args)
    finally:
        gc.enable()


def _load_and_serve(args: argparse.Namespace) -> None:
    from specserve.decoding.speculation import choose_speculation
    from specserve.drafters.identify import check_is_model
    from specserve.models.folder import ModelFolder
    from specserve.server.listener import claim_port

    # As a container's first process, it would otherwise ignore SIGTERM while it loads.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    # Whatever can be refused is refused before the slow part: torch, and the weights.
    folder = ModelFolder.open(args.model_path, args.config_format)
    check_is_model(folder)
    speculation = choose_speculation(
        folder, args.draft_model_path, args.speculative_config, args.draft_config_format
    )
    with claim_port(args.rest_bind_address, args.rest_port) as listener:
        if args.target_device.upper() == "CPU":
            folder.checkpoint.prefetch()  # On another core, while this one imports torch.
        from specserve.backends.choice import choose_backend
        from specserve.decoding.loading import load_engine
        from specserve.server.service import serve

        limits = Limits(
            cache_bytes=int(args.cache_size * 1e9),
            max_running=args.max_num_seqs,
            max_waiting=args.max_queue_size,
            prefill_tokens=args.max_num_batched_tokens,
            prefix_caching=args.enable_prefix_caching == "true",
        )
        mode, capture = SamplingMode(args.sampling_mode), not args.enforce_eager
        backend = choose_backend(args.backend, args.target_device)
        engine = load_engine(folder, speculation, limits, backend, mode, capture, learn_costs=True)
        gc.freeze()
        gc.enable()
        serve(engine, args.model_name, speculation, args.api_key, listener)
