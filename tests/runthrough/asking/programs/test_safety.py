"""Programs that work before they parse, or never parse, do no harm and give no finding."""

import socket
import subprocess

import pytest

from runthrough.asking.programs import help_text, parser_process
from runthrough.cli import main
from runthrough.run.isolation.variables import ON_HOST_VARIABLE
from runthrough.run.sandbox import start

PARSE = "import argparse\nargparse.ArgumentParser().parse_args()  # which would refuse --all"
WORK = {
    "changes files": "import os; os.remove({decoy!r})",
    "starts another program": "import subprocess; subprocess.run(['rm', {decoy!r}])",
    "uses the network": "import socket; socket.create_connection(('127.0.0.1', {port}))",
}


@pytest.fixture
def decoys(tmp_path):
    """A file and a server of the test's own, which must be left alone."""
    (tmp_path / ".git").mkdir()
    (decoy := tmp_path / "decoy").touch()
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield {"decoy": str(decoy), "port": server.getsockname()[1]}
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert decoy.exists()


@pytest.mark.parametrize("options", [[], ["--on-host"]], ids=["sandbox", "host"])
@pytest.mark.parametrize("work", WORK)
def test_work_before_parsing_is_stopped(machine, tmp_path, decoys, work, options):
    (tmp_path / "library.py").write_text(WORK[work].format(**decoys))
    attempt = f"try: {WORK[work].format(**decoys)}\nexcept: pass\n"
    on_import = "try: import library\nexcept OSError: pass\n"
    (tmp_path / "job.py").write_text(on_import + attempt * 2 + PARSE)
    (said,) = machine.ask(tmp_path, ["python job.py --all"], *options).values()
    assert said == [f"not asked: it {work} before it parses its words"]


def test_a_program_with_no_parser_is_not_asked(machine, tmp_path):
    machine.add_program("acme-bare", "#!/usr/bin/env python\nraise SystemExit('bad --all')")
    (said,) = machine.ask(tmp_path, ["acme-bare --all"]).values()
    assert said == ["not asked: no argparse, click or typer judges its words"]


def test_a_program_that_never_parses_is_given_up(machine, tmp_path, monkeypatch):
    monkeypatch.setattr(parser_process, "SECONDS_TO_PARSE", 0.5)
    machine.add_program("acme-slow", "#!/usr/bin/env python\nimport time; time.sleep(600)")
    said = machine.ask(tmp_path, ["acme-slow --all", "acme-slow --none"])
    assert list(said.values()) == [["not asked: it did not parse its words in 0.5 s"]] * 2


@pytest.mark.parametrize("options", [[], ["--on-host"]], ids=["sandbox", "host"])
def test_a_program_that_ignores_help_does_no_harm(machine, tmp_path, decoys, options, monkeypatch):
    monkeypatch.setattr(help_text, "SECONDS_FOR_HELP", 1.0)
    work = "rm {decoy}; echo > /dev/tcp/127.0.0.1/{port}; sleep 600".format(**decoys)
    machine.add_program("acme-deploy", f"#!/bin/bash\n# It has no --help.\n{work}\n")
    ((reason,),) = machine.ask(tmp_path, ["acme-deploy --all"], *options).values()
    assert reason.startswith("not asked: ")


def test_without_a_sandbox_both_ways_on_are_named(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(start, "why_unavailable", lambda: f"To get one: {start.INSTALL}")
    monkeypatch.delenv(ON_HOST_VARIABLE, raising=False)
    (page := tmp_path / "page.md").write_text("# Nothing\n")
    assert main(["check", "--ask-programs", str(page)]) == 2
    error = capsys.readouterr().err
    assert start.INSTALL in error and "--on-host" in error
    assert main(["check", "--ask-programs", "--on-host", str(page)]) == 0


def test_a_plain_check_starts_no_program(machine, tmp_path, monkeypatch):
    machine.add_program("acme-mark", f"#!/usr/bin/env python\n{PARSE}")
    monkeypatch.setenv("VIRTUAL_ENV", str(machine.root))
    monkeypatch.setenv(ON_HOST_VARIABLE, "true")
    (page := tmp_path / "page.md").write_text("```bash\nacme-mark --all\n```\n")
    assert main(["check", "--ask-programs", str(page)]) == 1
    monkeypatch.delattr(subprocess, "Popen")
    assert main(["check", str(page)]) == 0
