"""An environment with a few small programs, and a way to have them asked about pages."""

import io
import json
import os
import shutil
import sysconfig
import venv
from contextlib import redirect_stdout
from pathlib import Path

import pytest

from runthrough.cli import main

COMMANDS = {"acme": "cli", "acme-click": "with_click", "acme-typer": "with_typer"}


class Machine:
    def __init__(self, root):
        self.root, self.bin = root, root / "bin"
        venv.create(root, symlinks=True)
        self.packages = next(root.glob("lib/*/site-packages"))
        (self.packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
        shutil.copytree(Path(__file__).with_name("acme"), self.packages / "acme")
        entries = {name: f"acme.{module}:main" for name, module in COMMANDS.items()}
        self.install("acme", "2.1", entries)

    def install(self, package, version, entries):
        (record := self.packages / f"{package}-{version}.dist-info").mkdir()
        (record / "METADATA").write_text(f"Name: {package}\nVersion: {version}\n")
        rows = [f"{name} = {entry}" for name, entry in entries.items()]
        (record / "entry_points.txt").write_text("\n".join(["[console_scripts]", *rows]))
        for name in entries:
            self.add_program(name, f"#!{self.bin}/python\n")

    def add_program(self, name, text):
        (self.bin / name).write_text(text)
        (self.bin / name).chmod(0o755)

    def ask(self, folder, blocks, *options):
        """Checks a page for each block of commands, and returns what was said about each."""
        pages = {str(folder / f"{number}.md"): block for number, block in enumerate(blocks)}
        for page, block in pages.items():
            Path(page).write_text(block if "```" in block else f"```bash\n{block}\n```\n")
        with pytest.MonkeyPatch.context() as patch, redirect_stdout(io.StringIO()) as output:
            patch.setenv("VIRTUAL_ENV", str(self.root))
            main(["check", "--ask-programs", "--format=json", *options, *pages])
        report, said = json.loads(output.getvalue()), {block: [] for block in blocks}
        for each in report["findings"]:
            said[pages[each["path"]]].append(f"{each['rule']}: {each['message']}")
        for each in report.get("not_asked", []):
            said[pages[each["path"]]].append(f"not asked: {each['reason']}")
        return said


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    if os.name == "nt":
        pytest.skip("the programs are installed as on Unix")
    return Machine(tmp_path_factory.mktemp("environment"))
