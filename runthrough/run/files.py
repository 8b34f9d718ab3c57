"""The steps that write files: saving, appending to or patching one, and copying a checkout."""

from pathlib import Path

from runthrough.pages.files import decode
from runthrough.plan.patches import PatchError, patched
from runthrough.plan.steps import Kind, Step
from runthrough.run.isolation.copying import copy_checkout
from runthrough.run.results import Failure
from runthrough.run.terminal import Terminal


def write_file(step: Step, content: str, shell: Terminal) -> None:
    """A file that is edited keeps its encoding and its line endings."""
    try:
        path = shell.workspace.view.locate_for_writing(shell.absolute(step.file))
        is_new = step.kind is Kind.FILE or (step.kind is Kind.APPEND and not path.exists())
        old, encoding = ("", "utf-8") if is_new else decode(path.read_bytes())
        newline = "\r\n" if "\r\n" in old else "\n" if old else None
        old = old.replace("\r\n", "\n")
        if step.kind is Kind.PATCH:
            text = patched(old, content)
        else:
            text = old + "\n" + content if old and not old.endswith("\n") else old + content
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding, newline=newline)
    except (OSError, UnicodeError, PatchError) as error:
        cause = error.strerror if isinstance(error, OSError) and error.strerror else error
        raise Failure("directive", step.block.line, f"cannot write {step.file}: {cause}") from error


def copy_into_shell(source: Path, shell: Terminal, line: int) -> None:
    """Carries out the `copy` directive on that line."""
    try:
        if not source.is_dir():
            raise OSError("no such folder")
        if shell.workspace.root.is_relative_to(source.resolve()):
            raise OSError("it holds the route's own folder")
        copy_checkout(source, shell.absolute("."), shell.workspace.view.locate_for_writing)
    except OSError as error:
        raise Failure("directive", line, f"cannot copy {source}: {error}") from error
