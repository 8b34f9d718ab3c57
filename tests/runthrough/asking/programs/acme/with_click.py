import click


@click.group()
def main():
    raise RuntimeError("the work has begun")


@main.command()
@click.option("--workers", type=int)
@click.option("--data", type=click.Path(exists=True))
@click.option("--token", envvar="ACME_TOKEN", required=True)
@click.argument("model")
def serve(**options):
    raise RuntimeError("the work has begun")
