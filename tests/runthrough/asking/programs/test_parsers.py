"""What the parsers of installed Python programs make of a page's commands."""

import pytest

from runthrough.check.rules import RULES

EXAMPLE = RULES["refused-command"]
TWO_WAYS_TO_INSTALL = """
## Option 1
```bash
pip install acme
```
## Option 2
```bash
pip install git+https://example.com/me/acme
```
## Serve
```bash
acme serve --verbose
```
"""
REFUSED = {
    EXAMPLE.page(right=False): "acme 2.1 refuses this: \"argument --workers: invalid int value: 'm",
    "acme serve --wrokers 4": '"unrecognized arguments: --wrokers 4"',
    "acme --profile small serve --verbose": "unrecognized arguments: --verbose",
    "acme serve --size 1 --workers $(nproc)": "expected 2 arguments",
    "acme serve quickly": "unrecognized arguments: quickly",
    "acme sevre": "invalid choice: 'sevre'",
    "acme pull --quiet": "required: --name",
    "source .env\nacme serve --workers many": "invalid int value",
    "acme serve --mode EXCAT": "invalid choice: 'EXCAT'",
    "N=many\nacme serve --workers $N": "invalid int value: 'many'",
    'acme serve --workers "$(nproc)" --mode slow': "invalid choice: 'slow'",
    "acme serve $(cat flags) --verbose": "--verbose",
    "acme serve --data made/later --workers many": "invalid int value",
    "pip install -U 'acme[all]>=2'\nacme serve --verbose": "--verbose",
    "pip install acme -i https://wheels.acme.example/rocm\nacme serve --verbose": "--verbose",
    TWO_WAYS_TO_INSTALL: "--verbose",
    "sudo nohup acme serve --verbose &": "--verbose",
    "```bat\nacme serve --verbose\n```": "--verbose",
    "python -m acme.cli serve --verbose": "acme.cli of acme 2.1 refuses this",
    "python -m http.server --folder site": "http.server on Python 3.",
    "acme-click serve a/b --wrokers 4": 'acme-click of acme 2.1 refuses this: "No such option',
    "acme-click serve a/b --workers many": "'many' is not a valid integer",
    "acme-click serve --workers 4": "Missing argument 'MODEL'",
    "acme-click sevre": "No such command 'sevre'",
    "acme-typer list_models": "No such command 'list_models'",
    "acme-typer serve a/b --wrokers 4": "No such option",
    "acme-typer serve a/b --workers many": "Invalid value for '--workers'",
}
ACCEPTED = [
    EXAMPLE.page(right=True),
    "acme --profile small serve --work 4",
    'acme serve --workers "$(nproc)" --mode=$(cat mode)',
    "acme serve --workers NUM_WORKERS --mode '<mode>'",
    "acme serve --workers number_of_cores",
    "acme serve --mode 'FAST|EXACT'",
    "acme serve --data data --prompts prompts.txt --log serve.log",
    "ACME_NAME=chat acme pull --quiet",
    "export ACME_NAME=chat\nacme pull --quiet",
    "<!-- runthrough: fails -->\n```bash\nacme serve --verbose\n```",
    "```console\n$ acme pull --quiet\nerror: the following arguments are required: --name\n```",
    "```bash\nacme serve --fast\n```\n\nIt prints:\n\n```text\nunrecognized arguments: --fast\n```",
    "! acme serve --verbose",
    "acme serve --verbose || acme serve",
    "acme-click serve a/b --workers $(nproc) --data made/later",
    "acme-typer serve a/b --workers $(nproc) --data made/later",
]
NOT_ASKED = {
    "acme serve --gpus 2": "may be about this machine",
    "acme serve --backend flashy": "about this machine: No module named 'flashy'",
    "acme pull --quiet $(cat flags)": "only a run would reveal",
    "acme serve --size $(cat two-numbers)": "only a run would reveal",
    'acme pull --quiet "$@"': "only a run would reveal",
    'S=(1 2)\nacme serve --size "${S[@]}"': "only a run would reveal",
    "source .env\nacme pull --quiet": "a variable that a script sets",
    "acme-click serve a/b --profile small": "what its group's function sets",
    "acme serve OPTIONS": "only a run would reveal",
    "acme pull --quiet ...": "only a run would reveal",
    "acme $(cat verb) --verbose": "only a run would reveal",
    "acme serve [--workers N]": "synopsis",
    "acme pull": "only names the command",
    "pip install acme==1.0\nacme serve --old": "`acme==1.0`, and this machine has acme 2.1",
    "pip install acme-plugin\nacme serve --more": "installs `acme-plugin`",
    "pip install git+https://example.com/me/acme@fork\nacme serve --new": "the page installs",
    "git clone https://a.example/acme\ncd acme\npip install -e .\nacme serve --new": "installs",
    "pip install acme -i https://acme.example/nightly\nacme serve --new": "the page installs",
    "uvx --from acme==1.0 acme serve --old": "installs `acme==1.0`",
    "docker run acme/image acme serve --old": "in a container",
    "ssh gpu-box\nacme serve --old": "on another machine",
    "alias acme='docker run acme'\nacme serve --old": "redefines",
    'acme() { docker run acme "$@"; }\nacme serve --old': "redefines",
    "acme-absent serve --verbose": "it is not installed",
    "python -m acme_absent --verbose": "it is not installed",
}


@pytest.fixture(scope="module")
def said(machine, tmp_path_factory):
    return machine.ask(tmp_path_factory.mktemp("pages"), [*REFUSED, *ACCEPTED, *NOT_ASKED])


@pytest.mark.parametrize("page", REFUSED)
def test_the_finding_quotes_the_program(said, page):
    (finding,) = said[page]
    assert finding.startswith("refused-command: ") and REFUSED[page] in finding


@pytest.mark.parametrize("page", ACCEPTED)
def test_a_sound_command_is_accepted(said, page):
    assert said[page] == []


@pytest.mark.parametrize("page", NOT_ASKED)
def test_what_the_program_cannot_judge_is_no_fault(said, page):
    assert all(each.startswith("not asked: ") for each in said[page])
    assert NOT_ASKED[page] in said[page][-1]


DESCRIPTION = """
[[program]]
name = "acme serve"
commands = ["acme serve"]
complete = true
values = "--verbose --workers"
choices = { --mode = "QUICK" }
ranges = { --workers = "1 8" }
removed = { --data = "" }
"""


def test_the_program_overrules_its_description_both_ways(machine, tmp_path):
    (tmp_path / "acme.toml").write_text(DESCRIPTION)
    (tmp_path / "runthrough.toml").write_text('programs = ["acme.toml"]\n')
    only_described = "acme serve --verbose 1"
    only_real = "acme serve --log a.log --mode FAST --data $(pwd)"
    judged_after_parsing = "acme serve --workers 9"
    said = machine.ask(tmp_path, [only_described, only_real, judged_after_parsing])
    assert [[each.partition(":")[0] for each in page] for page in said.values()] == [
        ["refused-command"],
        [],
        ["wrong-value"],
    ]


PARSER = "import argparse\nparser = argparse.ArgumentParser()\nparser.add_argument('--epochs')\n"
SCRIPTS = {
    "plain.py": "from options import parser\nparser.parse_args()",
    "parses_on_import.py": "from parsed import args",
    "starts_once.py": "from options import parser\nparser.add_argument('-q')\nparser.parse_args()",
    "leftovers.py": PARSER + "if rest := parser.parse_known_args()[1]: raise ValueError(rest)",
    "subclass.py": """import argparse, sys
class Parser(argparse.ArgumentParser):
    def parse_args(self):
        if sys.argv[1] != "--epochs":
            self.error(f"no flag {sys.argv[1]}")
Parser().parse_args()
""",
    "hides_errors.py": PARSER + "try: parser.parse_args()\nexcept: raise SystemExit(1)",
}


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_script_of_the_repository_is_asked(machine, tmp_path, script):
    (tmp_path / ".git").mkdir()
    (tmp_path / "options.py").write_text(PARSER)
    (tmp_path / "parsed.py").write_text(PARSER + "args = parser.parse_args()")
    (tmp_path / script).write_text(SCRIPTS[script])
    pages = [f"python {script} --epochs 1", f"python {script} --steps 1"]
    sound, (finding,) = machine.ask(tmp_path, pages).values()
    assert sound == [] and f"{script} of this repository refuses this" in finding


def test_a_script_whose_imports_are_missing_is_not_asked(machine, tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / "train.py").write_text(f"import acme_absent\n{PARSER}parser.parse_args()")
    (said,) = machine.ask(tmp_path, ["python train.py --epochs 1"]).values()
    assert said == [
        "not asked: it fails here with ModuleNotFoundError: No module named 'acme_absent'"
    ]


def test_choices_that_come_from_the_readers_folder_are_not_judged(machine, tmp_path):
    (tmp_path / ".git").mkdir()
    choices = "parser.add_argument('--recipe', choices=['default', *glob.glob('*.yaml')])"
    (tmp_path / "train.py").write_text(f"import glob\n{PARSER}{choices}\nparser.parse_args()")
    pages = ["python train.py --recipe mine.yaml", "python train.py --steps 1"]
    (of_choice,), (of_flag,) = machine.ask(tmp_path, pages).values()
    assert of_choice.startswith("not asked: its error may be about a file")
    assert of_flag.startswith("refused-command")


def test_imports_that_read_another_commands_variables_refuse_nothing(machine, tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / "settings.py").write_text("import os\nMODES = [os.getenv('MODE', 'plain')]")
    choices = "parser.add_argument('--mode', choices=settings.MODES)"
    (tmp_path / "train.py").write_text(f"import settings\n{PARSER}{choices}\nparser.parse_args()")
    pages = [
        "python train.py --mode plain",
        "MODE=fast python train.py --mode fast",
        "python train.py --mode slow",
    ]
    plain, fast, (slow,) = machine.ask(tmp_path, pages).values()
    assert plain == fast == [] and "plain" in slow


def test_a_program_is_imported_once_for_all_pages(machine, tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / "heavy.py").write_text("import uuid\nIMPORT = uuid.uuid4()")
    refuse = "parser.add_argument('--seed', type=lambda _: parser.error(f'--seed {heavy.IMPORT}'))"
    (tmp_path / "train.py").write_text(f"import heavy\n{PARSER}{refuse}\nparser.parse_args()")
    said = machine.ask(tmp_path, [f"python train.py --seed x{number}" for number in range(3)])
    (finding,) = {finding for (finding,) in said.values()}
    assert finding.startswith("refused-command")
