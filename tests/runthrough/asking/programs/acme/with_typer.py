from pathlib import Path
from typing import Annotated

import typer

main = typer.Typer()


@main.callback()
def prepare():
    raise RuntimeError("the work has begun")


@main.command()
def list_models():
    raise RuntimeError("the work has begun")


@main.command()
def serve(
    model: str, workers: int = 1, data: Annotated[Path | None, typer.Option(exists=True)] = None
):
    raise RuntimeError("the work has begun")
