import click


def known_profile(context, _, name):
    if name and name not in (context.obj or ()):
        raise click.BadParameter("no such profile")


@click.group()
@click.pass_context
def main(context):
    context.obj = ["small"]
    raise RuntimeError("the work has begun")


@main.command()
@click.option("--workers", type=int)
@click.option("--data", type=click.Path(exists=True))
@click.option("--token", envvar="ACME_TOKEN", required=True)
@click.option("--profile", callback=known_profile)
@click.argument("model")
def serve(**options):
    raise RuntimeError("the work has begun")
