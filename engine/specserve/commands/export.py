"""Download a model and its draft, and convert them for serving."""

import argparse
from dataclasses import replace

from specserve.commands import options
from specserve.stopping import stopping_on_sigterm

EXAMPLE = """--source_model HuggingFaceTB/SmolLM2-360M-Instruct \\
    --draft_source_model bundled/smollm2-360m-eagle3 --model_repository_path models"""
WEIGHT_FORMATS = ("fp32", "fp16", "bf16", "int8")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--source_model", required=True, metavar="ID", help="a Hugging Face id or a folder")
    add("--revision", metavar="REF", help="the model's branch, tag or commit (default: main)")
    add("--draft_source_model", metavar="ID", help="the same, or a bundled head")
    add(
        "--model_repository_path",
        required=True,
        type=options.output_folder,
        metavar="DIR",
        help="the model goes to DIR/ID",
    )
    add(
        "--format",
        default="safetensors",
        type=str.lower,
        choices=("safetensors", "gguf"),
        help="safetensors for specserve serve (default), or gguf for llama.cpp",
    )
    add(
        "--weight-format",
        default="fp16",
        type=str.lower,
        choices=WEIGHT_FORMATS,
        help="how the model's matrices are stored (default: %(default)s)",
    )
    add(
        "--draft_weight_format",
        default="int8",
        type=str.lower,
        choices=WEIGHT_FORMATS,
        help="the same for the draft, where it cannot change the output (default: %(default)s)",
    )
    options.add_config_formats(parser)


@stopping_on_sigterm()
def execute(args: argparse.Namespace) -> None:
    from specserve.drafters.identify import check_is_model, mtp_projection
    from specserve.exporting.parts import GGUF_FILE, Part
    from specserve.exporting.repository import export
    from specserve.exporting.sources import check_before_download, fetch, folder_name
    from specserve.models.folder import ModelFolder

    draft_format = args.draft_config_format or args.config_format
    # A draft with the model's own id is that model, at the same revision.
    draft_revision = args.revision if args.draft_source_model == args.source_model else None
    if args.draft_source_model:
        check_before_download(args.draft_source_model, draft_format, draft_revision)
    path = fetch(args.source_model, args.config_format, args.revision)
    commit = path.name if args.revision else None  # The Hub's cache names folders by commit.
    source = ModelFolder.open(path, args.config_format)
    source.name = folder_name(args.source_model)
    check_is_model(source)
    as_gguf = args.format == "gguf"
    target, draft = Part(source, args.weight_format, as_gguf, commit), None
    if args.draft_source_model:
        path = fetch(args.draft_source_model, draft_format, draft_revision)
        folder = source.open_draft(path, args.draft_config_format)
        if folder is source and not mtp_projection(source.checkpoint):
            folder = replace(source)  # With no MTP layer to be meant, it is its own fast draft.
        if folder is not source:
            folder.name = folder_name(args.draft_source_model)
        draft = Part(folder, args.draft_weight_format, as_gguf)
    destination, draft_path = export(target, draft, args.model_repository_path)
    print(f"Exported {target.name} to {destination / GGUF_FILE if as_gguf else destination}")
    if draft and as_gguf:
        print(f"Exported its draft, {draft.name}, to {destination / draft_path / GGUF_FILE}")
    elif draft:
        print(f"Serve its draft, {draft.name}, with: --draft_model_path {draft_path}")
