"""A page is checked against the repository that it stands in."""

import os

import pytest

from runthrough.check.checking import check_page
from runthrough.pages import read_page
from tests.runthrough.checked import block

ARGPARSE = """
import argparse
open("was-run", "w")
parser = argparse.ArgumentParser()
parser.add_argument("--epochs", type=int)
parser.add_argument("--mode", choices=["fast", "exact"])
args = parser.parse_args()
"""
FILES = {
    ".git/config": '[remote "origin"]\n\turl = https://github.com/acme/kit.git\n',
    ".gitignore": "local*.yaml\n",
    ".gitmodules": '[submodule "lib"]\n\tpath = tools/lib\n',
    "tools/setup.sh": "set -euo pipefail\ncase $1 in --quick) ;; esac\n",
    "deploy/charts/api/Chart.yaml": "",
    "compose.yaml": "services:\n  api:\n    image: acme/api\n    ports: ['9100:80']\n",
    "configs/small.yaml": "",
    "deploy/charts/api/values.yaml": "replicaCount: 1\nimage:\n  pullPolicy: Always\n",
    "kit/__init__.py": "",
    "kit/train.py": ARGPARSE,
    "tools/train.py": ARGPARSE,
    "tools/fields.py": "parser = ArgumentParser()\nparser.add_argument('--a')\nadd_fields(parser)",
    "wheel/kit/extra.py": "",
    "tools/shared.py": ARGPARSE.replace("args =", "add_more(parser)\nargs ="),
    "tools/broken.py": "add_argument(",
    "docs/demo.py": "",
}
CLONE = "git clone https://github.com/acme/kit\n"
RAW = "https://raw.githubusercontent.com/acme/kit/main"


@pytest.fixture
def check(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)

    def checked(script, before=""):
        (tmp_path / "docs/page.md").write_text(before + block(script))
        return check_page(read_page(tmp_path / "docs/page.md"))

    return checked


def rules(checked):
    return [f.rule + ("?" if f.severity == "warning" else "") for f in checked.findings]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("python tools/trian.py", "missing-path"),
        ("python deploy/charts/render.py", "unknown-path?"),
        ("acme login\nkubectl apply -f deploy/values.yaml", "unknown-path?"),
        ("acme fit deploy/charts/large.yaml", "unknown-path?"),
        ("acme fit --config=configs/smal.yaml", "missing-path"),
        ("export CONFIG=configs/smal.yaml", "missing-path"),
        ("chmod +x tools/stup.sh", "missing-path"),
        ("python -m kit.trian", "missing-path"),
        (f"curl -O {RAW}/configs/tiny.yaml", "unknown-path?"),
        (CLONE + "cd kit\npip install -r tools/requirements.txt", "unknown-path?"),
        (CLONE + "cd deploy", "clone-not-entered"),
        ("python tools/train.py --steps 3", "misspelt-flag"),
        ("torchrun --nproc-per-node 2 tools/train.py --epochs many", "wrong-value"),
        ("python -m kit.train --mode slow", "wrong-value"),
        ("uv run --with numpy python tools/train.py --epochs", "incomplete-command"),
        ("docker compose up -d\ncurl localhost/health", "wrong-port"),
    ],
)
def test_a_command_that_disagrees_with_the_repository_is_found(check, script, expected):
    assert rules(check(script)) == [expected]


@pytest.mark.parametrize(
    "script",
    [
        "python demo.py\npython tools/train.py --epo 3 --mode fast",
        "cd tools\npython train.py\npython tools/train.py",
        "kubectl apply -f configs/local-gpu.yaml",
        "bash tools/lib/setup.sh",
        "kubectl apply -f configs/my-config.yaml",
        "acme init --output configs/large.yaml\nacme fit configs/large.yaml",
        "git clone https://example.com/other/app\ncd app\npython tools/evaluate.py",
        CLONE + "cd kit\ngit checkout v1\npython tools/evaluate.py --steps 3",
        f"curl -O {RAW}/configs/small.yaml -O {RAW.replace('main', 'v1')}/configs/tiny.yaml",
        "python tools/shared.py --steps 3",
        "python tools/broken.py --steps 3",
        "python tools/fields.py --max_size 3\npython -m kit.extra",
        "python tools/train.py --mode=[fast | exact]",
        "pytest tools/train.py::test_one\nvim notes/new.yaml",
        "python export_model.py -c small.yml --output_dir out",
        "docker compose up -d --pull always api\ncurl localhost:9100/health\ndocker logs kit-api-1",
    ],
)
def test_what_the_reader_may_have_is_not_missed(check, script):
    assert rules(check(script)) == []


def test_a_file_that_the_text_has_the_reader_write_is_not_missed(check):
    assert rules(check("kubectl apply -f configs/big.yaml", "Create `configs/big.yaml`.\n\n")) == []


@pytest.mark.parametrize(("folder", "count"), [("docs/v1.2", 0), ("vendor/x", 0), ("docs/v1", 1)])
def test_a_page_of_a_release_or_another_project_is_not_compared(check, tmp_path, folder, count):
    (page := tmp_path / folder / "page.md").parent.mkdir(parents=True)
    page.write_text(block("kubectl apply -f deploy/charts/api/gone.yaml"))
    assert len(check_page(read_page(page)).findings) == count


def test_a_script_is_read_without_being_run(check, tmp_path):
    assert rules(check("python tools/train.py --steps 3")) == ["misspelt-flag"]
    assert not list(tmp_path.rglob("was-run"))


@pytest.mark.skipif(os.name == "nt", reason="on Windows, making a link takes a privilege")
def test_a_link_out_of_the_repository_is_not_read(check, tmp_path, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside") / "train.py"
    outside.write_text(ARGPARSE)
    (tmp_path / "tools/linked.py").symlink_to(outside)
    assert rules(check("python tools/linked.py --steps 3")) == []
