"""The commands that make, move and enter folders, in all three shells."""

import posixpath
from collections.abc import Callable
from itertools import pairwise

from runthrough.pages.model import Shell
from runthrough.programs.arguments import UNKNOWN, Argument
from runthrough.simulation.facts import Purpose
from runthrough.simulation.files import HOME
from runthrough.simulation.world import CommandContext
from runthrough.spelling import words

_TAKE_A_VALUE = ("-m", "-itemtype", "-type", "-erroraction", "-value", "-encoding")


def operands(context: CommandContext, arguments: list[Argument]) -> list[Argument]:
    """The arguments that are not options."""
    found, is_value = [], False
    for argument in arguments:
        text = argument.text
        is_switch = context.shell is Shell.CMD and text[:1] == "/" and len(text) == 2
        if not (is_value or is_switch or (text[:1] == "-" and len(text) > 1)):
            found.append(argument)
        is_value = text.lower() in _TAKE_A_VALUE
    return found


def make_folders(context: CommandContext, arguments: list[Argument]) -> None:
    for argument in operands(context, arguments):
        context.make(argument)


def make_files(context: CommandContext, arguments: list[Argument]) -> None:
    for argument in operands(context, arguments)[:1]:
        context.make(argument, is_file=True)


def new_item(context: CommandContext, arguments: list[Argument]) -> None:
    is_folder = any(argument.text.lower() == "directory" for argument in arguments)
    for argument in operands(context, arguments):
        context.make(argument, is_file=not is_folder, opaque=not is_folder)


def change_folder(context: CommandContext, arguments: list[Argument]) -> None:
    world, targets = context.world, operands(context, arguments)
    if context.container:
        return
    if not targets:
        world.folder = HOME if context.shell is Shell.BASH else world.folder
        return
    if targets[0].text == "-":
        pop_folder(context, [])
        return
    use = context.use(targets[0], Purpose.RUN)
    if use is None or use.path is None:
        world.folder = f"/{UNKNOWN}"
    else:
        if use.entry is None:
            # The reader has it from elsewhere, or has been told of the mistake already.
            world.files.make(use.path, targets[0].line, opaque=True)
        world.folder = use.path
    world.folder_line = targets[0].line


def push_folder(context: CommandContext, arguments: list[Argument]) -> None:
    context.world.folder_stack.append(context.world.folder)
    change_folder(context, arguments)


def pop_folder(context: CommandContext, arguments: list[Argument]) -> None:
    world = context.world
    world.folder = world.folder_stack.pop() if world.folder_stack else f"/{UNKNOWN}"
    world.folder_line = context.command.line


def copy(context: CommandContext, arguments: list[Argument], moves: bool = False) -> None:
    files, paths = context.world.files, operands(context, arguments)
    if len(paths) < 2:
        return
    *sources, target = paths
    destination = context.host_path(context.seen_path(target.text))
    for source in sources:
        use = context.use(source, Purpose.READ)
        if destination is None:
            context.mark_unknown_near(target.text)
        elif use is None or use.path is None or source.text.endswith(("/.", "/", "\\")):
            files.make(destination, target.line, opaque=True)
        else:
            existing = files.get(destination)
            into = (existing and not existing.is_file) or target.text.endswith(("/", "\\"))
            path = f"{destination}/{posixpath.basename(use.path)}" if into else destination
            if existing is None and not into and "." not in posixpath.basename(destination):
                files.make(path, target.line, opaque=True)  # perhaps a folder that was there
            if use.entry:
                files.copy(use.entry, path, target.line)
            else:
                files.make(path, target.line, opaque=True)
            if moves and path != use.path:
                files.remove(use.path)


def move(context: CommandContext, arguments: list[Argument]) -> None:
    copy(context, arguments, moves=True)


def copy_contents(context: CommandContext, arguments: list[Argument]) -> None:
    for target in operands(context, arguments)[1:2]:
        context.make(target, opaque=True)


def remove(context: CommandContext, arguments: list[Argument]) -> None:
    for argument in operands(context, arguments):
        path = context.host_path(context.seen_path(argument.text))
        if path and not context.command.conditional:
            context.world.files.remove(path)


def read(context: CommandContext, arguments: list[Argument]) -> None:
    for argument in operands(context, arguments):
        if not argument.text.isdigit() and argument.text != "-":
            context.use(argument, Purpose.READ)


def unpack(context: CommandContext, arguments: list[Argument]) -> None:
    texts = [argument.text.lower() for argument in arguments]
    creates = bool(texts) and "c" in texts[0] and "x" not in texts[0] and "." not in texts[0]
    for argument in arguments:
        if argument.text.endswith((".zip", ".tar", ".gz", ".tgz", ".xz", ".bz2")):
            if creates:
                context.make(argument, is_file=True)
            else:
                context.use(argument, Purpose.READ)
    for flag, argument in zip(texts, arguments[1:], strict=False):
        if flag in ("-c", "-d", "--directory", "-destinationpath") and not creates:
            context.make(argument, opaque=True)
            return
    context.mark_unknown_near("")


def install(context: CommandContext, arguments: list[Argument]) -> None:
    """pip and uv: they read `-r FILE`, and `venv` makes a folder."""
    for flag, argument in pairwise(arguments):
        if flag.text in ("-r", "--requirement"):
            context.use(argument, Purpose.RUN)
    if arguments and arguments[0].text == "venv":
        make_environment(context, arguments[1:])


def make_environment(context: CommandContext, arguments: list[Argument]) -> None:
    before = ["", *(argument.text for argument in arguments)]
    names = [
        argument
        for flag, argument in zip(before, arguments, strict=False)
        if not argument.text.startswith("-") and flag not in ("--python", "-p", "--prompt")
    ]
    default = Argument(".venv", context.command.words[0])
    context.make(names[0] if names else default, opaque=True)


Effect = Callable[[CommandContext, list[Argument]], None]

EFFECTS: dict[str, Effect] = {
    name: effect
    for names, effect in [
        ("mkdir md", make_folders),
        ("touch tee set-content out-file add-content", make_files),
        ("new-item", new_item),
        ("cd chdir set-location", change_folder),
        ("pushd push-location", push_folder),
        ("popd pop-location", pop_folder),
        ("cp copy copy-item", copy),
        ("mv move move-item", move),
        ("xcopy robocopy rsync ln", copy_contents),
        ("rm del rmdir rd remove-item", remove),
        ("cat get-content", read),
        ("tar unzip expand-archive", unpack),
        ("pip pip3 uv", install),
        ("venv virtualenv", make_environment),
    ]
    for name in names.split()
}

# These leave nothing behind that a later step could depend on by name.
HARMLESS = frozenset(
    words(
        """. : [ [[ apt apt-get awk base64 break chmod chown clear cls conda continue
        convertfrom-json convertto-json cut date deactivate df dir dnf du echo exit false find
        findstr for foreach get-childitem goto grep head hf huggingface-cli id if jq json.tool
        json_pp kill ls lscpu more nvidia-smi out-null pause ping pkill printf ps pwd rocm-smi
        sed select-object select-string set setx sleep sort start-sleep stop-process tail
        taskkill test timeout tr tree true type ulimit unset wait wc which while write-host
        write-output yum"""
    )
)
