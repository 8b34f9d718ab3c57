"""Measure any OpenAI-compatible server."""

import argparse
from dataclasses import asdict

from specserve.commands import options
from specserve.errors import SpecserveError
from specserve.outputs import Output

EXAMPLE = "--base_url http://127.0.0.1:8000/v1 --concurrency 4 --num_prompts 16"
RESULT = Output("bench", keys=["format_version", "model", "tokens_per_second"])


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    options.add_request(parser)
    options.add_reply(parser, max_tokens="its own, else 64", temperature="its own, else 0")
    for flag, default, low, high, meaning in (
        ("--num_prompts", 8, 1, 10**6, "requests in all"),
        ("--concurrency", 1, 1, 1024, "requests at once"),
        ("--input_tokens", 0, 0, 10**6, "pad prompts to about this length"),
    ):
        kind = options.between(low, high)
        add(flag, default=default, type=kind, metavar="N", help=f"{meaning} (default: {default})")
    options.add_prompts(parser)
    add(
        "--prompt_set",
        choices=("chat", "code-edits", "french"),
        help="which built-in prompts to send (default: chat)",
    )
    add("--compare", action="store_true", help="send each prompt without and with drafting")
    add("--ignore_eos", action="store_true", help="make every reply as long as the cap")
    add(
        "--output_path",
        type=options.output_file,
        metavar="FILE",
        help="also write the result as JSON",
    )


def execute(args: argparse.Namespace) -> None:
    from specserve.bench.client import Client
    from specserve.bench.comparison import compare
    from specserve.bench.measurement import measure, warm_up
    from specserve.bench.prompt_files import read_requests
    from specserve.bench.tables import describe
    from specserve.bench.workload import PROMPT_SETS, Workload
    from specserve.files import write_json

    if args.prompts and args.prompt_set:
        raise SpecserveError("give either --prompts or --prompt_set")
    if args.output_path:
        RESULT.check_file(args.output_path)
    workload = Workload(
        requests=args.num_prompts,
        concurrency=args.concurrency,
        max_tokens=args.max_tokens,
        input_tokens=args.input_tokens,
        temperature=args.temperature,
        ignore_eos=args.ignore_eos,
        pool=read_requests(args.prompts or PROMPT_SETS[args.prompt_set or "chat"]),
    )
    client = Client(args.base_url.rstrip("/"), args.api_key)
    model = args.model_name or client.first_model()
    warm_up(client, model, chat="messages" in workload.pool[0].body)
    if args.compare:
        comparison = compare(client, model, workload, args.extra_body)
        text, result = comparison.describe(), asdict(comparison)
    else:
        found = measure(client, model, workload, args.extra_body)
        text, result = describe(found), found.model_dump()
    print(text)
    if args.output_path:
        args.output_path.parent.mkdir(parents=True, exist_ok=True)
        write_json(args.output_path, {"format_version": 1, "model": model} | result)
