"""Show which tokens of a reply were drafted, accepted and rejected."""

import argparse

from specserve.commands import options
from specserve.outputs import Output

EXAMPLE = '--base_url http://127.0.0.1:8000/v1 --prompt "Why is the sky blue?"'
PICTURE = Output("trace", phrases=["<svg ", " drafted were accepted</title>"])


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--prompt", required=True, metavar="TEXT", help="the question to ask")
    options.add_request(parser)
    options.add_reply(parser, max_tokens="64", temperature="0")
    parser.set_defaults(max_tokens=64, temperature=0.0)
    add("--output_path", type=options.output_file, metavar="FILE", help="also draw it, as SVG")


def execute(args: argparse.Namespace) -> None:
    from specserve.bench.client import Client
    from specserve.bench.trace import as_svg, print_steps

    if args.output_path:
        PICTURE.check_file(args.output_path)
    client = Client(args.base_url.rstrip("/"), args.api_key)
    body = {
        "model": args.model_name or client.first_model(),
        "messages": [{"role": "user", "content": args.prompt}],
        "max_tokens": args.max_tokens,
        "temperature": args.temperature,
    }
    steps = client.steps(body | (args.extra_body or {}))
    print_steps(steps)
    if args.output_path:
        args.output_path.parent.mkdir(parents=True, exist_ok=True)
        args.output_path.write_text(as_svg(args.prompt, steps), encoding="utf-8")
