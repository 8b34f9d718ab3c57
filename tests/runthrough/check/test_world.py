"""What commands leave in the World, whichever rule reads it."""

import pytest

from runthrough.check.behaviours import BEHAVIOURS
from runthrough.check.steps import build_world
from runthrough.pages.formats import parse_page
from runthrough.plan.routes import Walkthrough
from runthrough.programs import program
from runthrough.programs.arguments import START
from runthrough.programs.catalog import load_catalog
from tests.runthrough.checked import block

SHELL = "docker run -it -p 9000:8000 debian bash"


def world_of(text):
    page, catalog = parse_page(text), load_catalog()
    return build_world(page, Walkthrough(page, catalog).systems[0], catalog)


def made(script, language="bash"):
    start = world_of(block(script, language)).files.get(START)
    return sorted(entry.path.removeprefix(f"{START}/") for entry in start.descendants())


def test_every_behaviour_that_a_description_may_name_exists():
    assert {"", *BEHAVIOURS} == set(program.BEHAVIOURS)


@pytest.mark.parametrize(
    ("language", "script", "paths"),
    [
        ("bash", "mkdir -p -m 700 a/b", ["a", "a/b"]),
        ("bash", "sudo -u root env A=1 timeout 5 touch a", ["a"]),
        ("bash", "mkdir a; touch b.txt; mv b.txt a", ["a", "a/b.txt"]),
        ("bash", "touch a.txt b.txt; cp a.txt c.txt; rm -f b.txt", ["a.txt", "c.txt"]),
        ("bash", "mkdir a; pushd a; touch b; popd; touch c", ["a", "a/b", "c"]),
        ("bash", "bash -ec 'mkdir a; cd a'; touch b", ["a", "b"]),
        ("bash", "tar -czf a.tgz b; tar -xzf a.tgz -C c", ["a.tgz", "c"]),
        ("bash", "python3.12 -m venv --prompt x env; uv venv -p 3.12", [".venv", "env"]),
        ("bash", "wget -P a https://example.com/b.bin", ["a", "a/b.bin"]),
        ("bash", "docker run -v $PWD:/w -w /w debian mkdir a /b", ["a"]),
        ("bat", "MD a\\b\nmd c\nrd /s /q c", ["a", "a/b"]),
        ("powershell", "New-Item -ItemType Directory -Path a", ["a"]),
        ("powershell", "iwr -Uri https://example.com/a -OutFile b.bin", ["b.bin"]),
    ],
)
def test_everyday_commands_make_their_files(language, script, paths):
    assert made(script, language) == paths


@pytest.mark.parametrize(
    ("script", "ports"),
    [
        ("vllm serve a/b", [(8000,)]),
        ("OLLAMA_HOST=0.0.0.0:81 ollama serve", [(81,)]),
        ("sudo OLLAMA_HOST=0.0.0.0:81 ollama serve", [(81,)]),
        ("acme --http-port=81", [(81,)]),
        ("./start.sh", [None]),
        ("acme --url http://localhost:81/v1", []),
        ("pip install acme; git pull; echo done", []),
        (f"{SHELL}\nvllm serve a/b", [(9000, 8000)]),
        (f"{SHELL}\nvllm serve a/b".replace("9000", "8000"), [(8000,)]),
    ],
)
def test_the_ports_that_a_command_may_open(script, ports):
    assert [server.ports for server in world_of(block(script)).servers] == ports


@pytest.mark.parametrize(
    ("script", "rules"),
    [
        ("sglang serve --model-path a/b --tp-szie 2", ["misspelt-flag"]),
        ("sglang serve --model-path a/b --zp-size 2", []),
        ("vllm serve a/b --port number_of_the_port", []),
        ("export PORT=<PORT>\nvllm serve a/b --port $PORT", []),
        ("export PORT=\nvllm serve a/b --port $PORT", []),
        ("vllm server a/b --port 1", ["misspelt-program"]),
        ("pip isntall a\ndocker scout cves", ["misspelt-program"]),
        ("docker build -t app", ["incomplete-command"]),
        ("ovms --pull --source_model a/b", []),
        ("docker run openvino/model_server --pull --source_model a/b", ["incomplete-command"]),
    ],
)
def test_only_what_is_sure_is_refused(script, rules):
    assert [refusal.rule for refusal in world_of(block(script)).refusals] == rules


def test_a_sentence_does_not_move_the_reader():
    start, command = block("docker run -d --name a debian sleep 9"), block("mkdir b")
    world = world_of(f"{start}\nInside the container, run:\n\n{command}")
    assert world.shell.container is None


@pytest.mark.parametrize(
    ("directive", "change", "rows"),
    [("append", "c", ["a", "b", "c"]), ("patch", " a\n-b\n+c", ["a", "c"])],
)
def test_a_saved_file_follows_later_changes(directive, change, rows):
    first = "<!-- runthrough: file a.txt -->\n" + block("a\nb", "text")
    second = f"\n<!-- runthrough: {directive} a.txt -->\n```diff\n{change}\n```\n"
    entry = world_of(first + second).files.get(f"{START}/a.txt")
    assert [line.text for line in entry.text] == rows
