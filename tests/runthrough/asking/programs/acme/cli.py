"""A program on argparse. What follows the parser must never run."""

import argparse
import os
import sys
from pathlib import Path


def folder(text):
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"{text} is no folder")
    return text


def gpus(text):
    raise argparse.ArgumentTypeError("no CUDA device was found")


def backend(text):
    try:
        return __import__(text)
    except ImportError:
        raise argparse.ArgumentTypeError(f"cannot load {text}") from None


def main():
    argparse.ArgumentParser().parse_args([])  # as a library does, to learn its defaults
    early = argparse.ArgumentParser(add_help=False)
    early.add_argument("--profile")
    rest = early.parse_known_args()[1]
    parser = argparse.ArgumentParser()
    commands = parser.add_subparsers(dest="command", required=True)
    serve = commands.add_parser("serve")
    serve.add_argument("--workers", type=int)
    serve.add_argument("--mode", choices=["FAST", "EXACT"])
    serve.add_argument("--size", nargs=2)
    serve.add_argument("--data", type=folder)
    serve.add_argument("--prompts", type=argparse.FileType())
    serve.add_argument("--log", type=argparse.FileType("w"))
    serve.add_argument("--gpus", type=gpus)
    serve.add_argument("--backend", type=backend)
    pull = commands.add_parser("pull")
    pull.add_argument("--name", required=not os.environ.get("ACME_NAME"))
    pull.add_argument("--quiet", action="store_true")
    parser.parse_args(rest)
    sys.exit("the work has begun")


if __name__ == "__main__":
    main()
