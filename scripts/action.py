"""The GitHub Action's work: see action.yml for the INPUT_ variables."""

import os
import subprocess
import sys
from pathlib import Path

from runthrough.run.sandbox.start import why_unavailable


def is_git_bash_folder(folder: Path) -> bool:
    """Git for Windows gives a reader only its `cmd` folder. Runners add `ls`, `grep` and more."""
    in_git = any(os.access(parent / "git-bash.exe", os.F_OK) for parent in folder.parents)
    return in_git and folder.name.lower() != "cmd"


def runthrough(*arguments: str) -> int:
    folders = [folder for folder in os.get_exec_path() if not is_git_bash_folder(Path(folder))]
    environment = os.environ | {"PATH": os.pathsep.join(folders)}
    # -P keeps the tested repository's own modules from shadowing ours.
    return subprocess.call([sys.executable, "-P", "-m", "runthrough", *arguments], env=environment)


def given(name: str) -> str:
    return os.environ.get(f"INPUT_{name}", "")  # Windows drops a variable that is empty


def runs_on_host() -> bool:
    """GitHub discards its own runners after the job, so there a missing sandbox risks nothing."""
    is_discarded = os.environ.get("RUNNER_ENVIRONMENT") == "github-hosted"
    return given("ON_HOST") == "true" or (is_discarded and why_unavailable() is not None)


def run_options() -> list[str]:
    options = ["--report=runthrough.json", "--report=runthrough.xml"]
    for name, flag in (("ROUTES", "--route"), ("REQUIRE", "--require")):
        options += [f"{flag}={route}" for route in given(name).replace(",", " ").split()]
    for name in filter(given, ("SHARD", "JOBS", "CHANGED_SINCE")):
        options.append(f"--{name.lower().replace('_', '-')}={given(name)}")
    return [*options, "--on-host"] if runs_on_host() else options


def main() -> int:
    text = given("PATHS")
    paths = [line for line in text.splitlines() if line] if "\n" in text else text.split()
    asking = ["--ask-hub"] if given("ASK_HUB") == "true" else []
    if given("ASK_PROGRAMS") == "true":
        asking += ["--ask-programs", *(["--on-host"] if runs_on_host() else [])]
    shared = ["--format=github", *(["--strict"] if given("STRICT") == "true" else [])]
    status = runthrough("check", *shared, *asking, "--", *paths)
    # Running goes ahead after a failed check, since each finds what the other cannot.
    if given("RUN") != "false":
        status = runthrough("run", *shared, *run_options(), "--", *paths) or status
    return status


if __name__ == "__main__":
    sys.exit(main())
