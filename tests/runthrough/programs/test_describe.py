"""`runthrough describe` writes a description that the tester can load."""

import io

import pytest

from runthrough.cli import main
from runthrough.errors import UsageError
from runthrough.programs.catalog import read_descriptions
from runthrough.programs.program import Takes

SOURCES = {
    "argparse.py": """
p = argparse.ArgumentParser()
p.add_argument("-m", "--model")
p.add_argument("--quiet", action="store_true")
""",
    "click.py": """
import click
@click.command()
@click.option("-m", "--model", "model_id")
@click.option("--quiet", is_flag=True)
def main(model_id, quiet): ...
""",
    "typer.py": """
import typer
@app.command()
def main(path: str, model: Annotated[str, typer.Option("--model", "-m")], quiet: bool = False): ...
""",
    "main.rs": """
#[clap(long, short, env)]
model: Option<String>,
/// Says less.
#[arg(long)]
quiet: bool,
""",
    "options.cpp": """
options.add_options()
    ("m, model", "The model (any)",
        cxxopts::value<std::string>(), "ID")
    ("quiet", "Says less");
""",
    "main.go": """
cmd.Flags().StringP("model", "m", "", "The model")
cmd.Flags().BoolVar(&quiet, "quiet", false, "Says less")
""",
    "argparse.txt": """usage: acme [-m ID] [--quiet]

options:
  -m ID, --model ID  The model, as --quiet says
  --quiet            Says less
""",
    "cobra.txt": """Flags:
  -m, --model string   The model
      --quiet          Says less
""",
}


def describe(tmp_path, capsys, name, text, *more):
    (tmp_path / name).write_bytes(text.encode())
    status = main(["describe", "acme serve", str(tmp_path / name), *more])
    output = capsys.readouterr()
    (tmp_path / "flags.toml").write_text(output.out)
    return status, output.err


@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n")], ids=["lf", "crlf"])
@pytest.mark.parametrize("name", SOURCES)
def test_flags_are_read_from(name, mark, newline, tmp_path, capsys):
    text = mark + SOURCES[name].replace("\n", newline)
    assert describe(tmp_path, capsys, name, text) == (0, "")
    (read,) = read_descriptions(tmp_path / "flags.toml")
    assert (read.flags["--model"], read.flags["--quiet"]) == (Takes.TEXT, Takes.NOTHING)
    assert read.aliases["-m"] == "--model"
    assert "--path" not in read.flags


def test_standard_input_is_read_like_a_file(monkeypatch, capsys):
    text = "\ufeffusage: acme\r\n  --model NAME  Mod\u00e8le \u201d\r\n"
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode()), "cp1252"))
    assert main(["describe", "acme", "-"]) == 0
    assert "--model" in capsys.readouterr().out


def test_roles_are_written_apart_from_the_flags(tmp_path, capsys):
    source = "class Options:\n    max_length: int | None = None\n    model: str = ''\n"
    describe(tmp_path, capsys, "options.py", source, "--fields", "Options", "--upstream", "2.1")
    own = '[[program]]\nname = "a"\ncommands = ["a"]\nflags_from = "%s"\nroles.source = "--model"\n'
    (tmp_path / "acme.toml").write_text(own % "flags.toml")
    (read,) = read_descriptions(tmp_path / "acme.toml")
    assert (read.version, read.flags["--max-length"]) == ("2.1", Takes.INTEGER)

    (tmp_path / "acme.toml").write_text(own % "acme.toml")
    with pytest.raises(UsageError, match="with its own flags"):
        read_descriptions(tmp_path / "acme.toml")


@pytest.mark.parametrize(
    ("name", "text", "cause"), [("a.py", "def (", "as Python"), ("a.txt", "Hello", "no flags")]
)
def test_bad_input_is_named(name, text, cause, tmp_path, capsys):
    status, error = describe(tmp_path, capsys, name, text)
    assert status == 2
    assert cause in error


def test_a_removed_flag_gets_the_successor_that_its_source_recommended(tmp_path, capsys):
    (tmp_path / "old.py").write_text(
        'p.add_argument("--weights", help="Deprecated: use `--model` instead.")\n'
        'p.add_argument("--threads", help="Use with --model.")\n'
        'p.add_argument("--silent")\n'
        'log.warning("--silent will be removed. Use --quiet.")\n'
    )
    describe(tmp_path, capsys, "new.py", SOURCES["argparse.py"], "--earlier", f"{tmp_path}/old.py")
    (read,) = read_descriptions(tmp_path / "flags.toml")
    assert read.removed == {"--weights": "--model", "--threads": "", "--silent": "--quiet"}


SPECULATIVE = """
Heads = Literal["eagle3", "mtp"]
Method = Literal["ngram", Heads]
class Algorithm(Enum):
    TREE = auto()
class Config:
    method: Method
    depth: int = 3
    derived: int = field(init=False)
parser.add_argument("--speculate")
"""


@pytest.mark.parametrize(
    ("name", "methods"), [("Method", ("eagle3", "mtp", "ngram")), ("Algorithm", ("TREE",))]
)
def test_speculation_methods_and_keys_are_derived(name, methods, tmp_path, capsys):
    describe(tmp_path, capsys, "cli.py", SPECULATIVE, "--methods", name, "--keys", "Config")
    (description,) = read_descriptions(tmp_path / "flags.toml")
    assert description.speculation.methods == methods
    assert description.speculation.keys == ("depth", "method")


def test_methods_are_derived_from_a_cpp_map(tmp_path, capsys):
    source = (
        SOURCES["options.cpp"]
        + """
const std::map<std::string, kind> kinds = {
    {"ngram", NGRAM},
    // {"retired", RETIRED},
    {"draft-mtp", MTP}
};
const std::map<std::string, int> levels = {{"debug", 1}};
"""
    )
    assert describe(tmp_path, capsys, "cli.cpp", source, "--methods", "kinds") == (0, "")
    (description,) = read_descriptions(tmp_path / "flags.toml")
    assert description.speculation.methods == ("draft-mtp", "ngram")

    status, error = describe(tmp_path, capsys, "cli.cpp", source, "--methods", "kind")
    assert status == 2 and "called kind" in error


def test_a_type_that_the_source_lacks_is_named(tmp_path, capsys):
    status, error = describe(tmp_path, capsys, "cli.py", SPECULATIVE, "--methods", "Kind")
    assert status == 2 and "called Kind" in error
