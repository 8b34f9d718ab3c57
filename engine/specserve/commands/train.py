"""Train an EAGLE3, MTP or DFlash head on text that the model writes itself."""

import argparse

from specserve.commands import options
from specserve.stopping import stopping_on_sigterm

EXAMPLE = """--source_model HuggingFaceTB/SmolLM2-360M-Instruct --method eagle3 \\
    --work_path work --output_path my-eagle3"""


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--source_model", required=True, metavar="ID", help="a Hugging Face id or a folder")
    add(
        "--method",
        required=True,
        type=str.lower,
        choices=("eagle3", "mtp", "dflash"),
        help="the kind of head",
    )
    add(
        "--output_path",
        required=True,
        type=options.output_folder,
        metavar="DIR",
        help="for the head",
    )
    add(
        "--work_path",
        required=True,
        type=options.output_folder,
        metavar="DIR",
        help="for the text, which all methods share, and checkpoints; a rerun resumes from them",
    )
    add("--prompts", type=options.path, metavar="FILE", help="your own prompts, one on each line")
    add("--initial_head", metavar="ID", help="go on from a head that this command made")
    add(
        "--text_tokens",
        default=400_000,
        type=options.between(1, 10**9),
        metavar="N",
        help="how much the model writes (default: %(default)s)",
    )
    add(
        "--epochs",
        default=4.0,
        type=options.between(0.01, 1000.0),
        metavar="N",
        help="passes over the text (default: %(default)s)",
    )
    add(
        "--unroll",
        default=2,
        type=options.between(1, 8),
        metavar="N",
        help="drafted positions that late training covers; DFlash's block is one more "
        "(default: %(default)s)",
    )
    add(
        "--draft_vocab_size",
        default=8192,
        type=options.between(64, 10**7),
        metavar="N",
        help="the tokens that the head can propose (default: %(default)s)",
    )
    options.add_device(parser, "AUTO")


@stopping_on_sigterm()
def execute(args: argparse.Namespace) -> None:
    from specserve.training.recipe import Recipe
    from specserve.training.run import train

    train(Recipe(**{key: value for key, value in vars(args).items() if key != "command"}))
    print(f"The head is in {args.output_path}; export it as --draft_source_model")
