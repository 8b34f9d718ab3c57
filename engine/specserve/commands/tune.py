"""Find the best way to speculate for your model and your prompts."""

import argparse

from specserve.commands import options
from specserve.commands.export import WEIGHT_FORMATS
from specserve.stopping import stopping_on_sigterm

EXAMPLE = """--source_model HuggingFaceTB/SmolLM2-360M-Instruct --prompts requests.jsonl \\
    --output_path tuned"""


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--source_model", required=True, metavar="ID", help="a Hugging Face id or a folder")
    options.add_prompts(parser, required=True)
    add(
        "--draft_source_model",
        action="append",
        default=[],
        metavar="ID",
        help="a draft or head to try, besides lookup and the bundled heads; may be repeated",
    )
    add(
        "--users",
        default=1,
        type=options.between(1, 256),
        metavar="N",
        help="requests at once (default: 1)",
    )
    add(
        "--output_path",
        required=True,
        type=options.output_folder,
        metavar="DIR",
        help="for tune.json, plots and the exported model; a rerun resumes from it",
    )
    add(
        "--rounds",
        type=options.between(2, 1000),
        metavar="N",
        help="each is one request from each user (default: to send all, but from 6 to 24)",
    )
    add(
        "--time_limit",
        default=150.0,
        type=options.between(0.0, 1e9),
        metavar="SECONDS",
        help="the measuring time to aim for, by dropping the slowest methods (default: 150)",
    )
    options.add_reply(
        parser, max_tokens="its own up to 256, else 128", temperature="its own, else 0"
    )
    add(
        "--weight-format",
        default="fp16",
        type=str.lower,
        choices=WEIGHT_FORMATS,
        help="how the model's matrices are stored (default: %(default)s)",
    )
    options.add_device(parser, "CPU")


@stopping_on_sigterm()
def execute(args: argparse.Namespace) -> None:
    from specserve.tuning.run import Tuning

    report = Tuning(**{k: v for k, v in vars(args).items() if k != "command"}).run()
    print(report.as_text())
