"""The commands that make, copy and remove files."""

import posixpath

from runthrough.check.behaviours.arguments import look_up_paths
from runthrough.check.context import CommandContext
from runthrough.check.facts import Call, Purpose
from runthrough.programs.arguments import Argument

_ARCHIVES = (".zip", ".tar", ".gz", ".tgz", ".xz", ".bz2")


def make_folders(context: CommandContext, call: Call) -> None:
    for path in call.positionals:
        context.make(path)


def make_files(context: CommandContext, call: Call) -> None:
    """What the files then hold is unknown, as it is after an editor."""
    for path in call.positionals:
        if entry := context.make(path, is_file=True, opaque=True):
            entry.text = None


def new_item(context: CommandContext, call: Call) -> None:
    is_folder = any(argument.text.lower() == "directory" for argument in call.arguments)
    (make_folders if is_folder else make_files)(context, call)


def read(context: CommandContext, call: Call) -> None:
    for path in call.positionals:
        if path.text != "-":
            context.use(path, Purpose.READ)


def inspect(context: CommandContext, call: Call) -> None:
    """Only some of its arguments are files, so none is known to be needed."""
    look_up_paths(context, [call.word, *call.arguments])


def remove(context: CommandContext, call: Call) -> None:
    for argument in call.positionals:
        if (path := context.host_path(argument.text)) and not context.command.conditional:
            context.world.files.remove(path)


def copy(context: CommandContext, call: Call) -> None:
    for source in call.positionals[:-1]:
        _copy(context, source, call.positionals[-1], moves=False)


def move(context: CommandContext, call: Call) -> None:
    for source in call.positionals[:-1]:
        _copy(context, source, call.positionals[-1], moves=True)


def sync(context: CommandContext, call: Call) -> None:
    """The target may then hold anything. With no target, `ln` writes in the working folder."""
    if len(call.positionals) > 1:
        context.make(call.positionals[-1], opaque=True)
    context.may_write_near()


def unpack(context: CommandContext, call: Call) -> None:
    mode = "".join(argument.text.lower() for argument in call.arguments[:1])
    creates = "c" in mode and "x" not in mode and "." not in mode and not mode.startswith("--d")
    for archive in (each for each in call.positionals if each.text.endswith(_ARCHIVES)):
        if creates:
            context.make(archive, is_file=True)
        else:
            context.use(archive, Purpose.READ)
    if not creates and (folders := call.values(*call.program.flags)):
        context.make(folders[0], opaque=True)
    else:
        context.may_write_near()


def _copy(context: CommandContext, source: Argument, target: Argument, moves: bool) -> None:
    files = context.world.files
    use, destination = context.use(source, Purpose.READ), context.host_path(target.text)
    if destination is None:
        context.make(target)
        return
    if use is None or use.path is None or source.text.endswith(("/.", "/", "\\")):
        files.make(destination, target.span, opaque=True)
        return
    existing = files.get(destination)
    is_folder = (existing and not existing.is_file) or target.text.endswith(("/", "\\"))
    path = f"{destination}/{posixpath.basename(use.path)}" if is_folder else destination
    may_be_folder = not (existing or is_folder) and "." not in posixpath.basename(destination)
    if may_be_folder or not use.entry:
        files.make(path, target.span, opaque=True)
    if use.entry:
        files.copy(use.entry, path, target.span)
    if moves and path != use.path:
        files.remove(use.path)
