"""What a program that is not described may have done."""

import re
from itertools import pairwise

from runthrough.programs.arguments import UNKNOWN, Argument, to_integer
from runthrough.programs.http_clients import local_request
from runthrough.simulation.facts import Server
from runthrough.simulation.world import CommandContext

_SOUNDS_LIKE_SERVER = re.compile(r"serve|proxy|router|gateway|launch|compose|port-forward|^start")
_NAMES_OUTPUT = re.compile(r"^-o|out|save|dir|dest|repo")


def run_unknown(context: CommandContext, arguments: list[Argument]) -> None:
    """Assumes the most: it may listen, and may write in its folder or at any path it is given."""
    world = context.world
    world.not_understood.add(context.block)
    world.unknown_commands.append(arguments)
    context.mark_unknown_near("")
    forwards = re.search("proxy|router|gateway", arguments[0].text)
    if not forwards and _guess_request(context, arguments[1:]):
        return
    _guess_server(context, arguments)
    for flag, argument in pairwise(arguments):
        text = argument.text.rpartition("=")[2]
        path = None if text.startswith("-") else context.host_path(context.seen_path(text))
        if entry := world.files.get(path):
            entry.opaque |= entry.line > 0 and not entry.is_file
        elif path and ("/" in text or _NAMES_OUTPUT.search(flag.text + argument.text[:20])):
            world.files.make(path, argument.line, opaque=True)


def _guess_server(context: CommandContext, arguments: list[Argument]) -> None:
    """A program that is not described may listen, on a port it is given or on any."""
    texts = [argument.text for argument in arguments]
    ports = [
        port
        for flag, value in zip(texts, [*texts[1:], ""], strict=True)
        if flag == "-p" or (flag.startswith("-") and "port" in flag.lower().partition("=")[0])
        if (port := to_integer((flag.partition("=")[2] or value).partition(":")[0]))
    ]
    names = [text.lower().rpartition("/")[2] for text in texts[:3] if not text.startswith("-")]
    sounds_like = any(_SOUNDS_LIKE_SERVER.search(name) for name in names)
    is_client = any(word in name for name in names for word in ("client", "bench", "eval"))
    if (ports or sounds_like) and not is_client:
        server = Server(context.command.line, context.block, container=context.container)
        server.ports = tuple(ports) if ports and not context.container else None
        context.world.servers.append(server)


def _guess_request(context: CommandContext, arguments: list[Argument]) -> bool:
    """A program that is not described is a client if it is given a URL on this machine."""
    for argument in arguments:
        found = "http" in argument.text and re.search(r"https?://\S+", argument.text)
        request = found and local_request(
            found[0], argument.line, context.block, context.command.line
        )
        if request:
            request.guessed = True
            for flag, value in pairwise(arguments):
                if re.fullmatch(r"--(?:served[-_])?model(?:[-_]name)?", flag.text) and value.known:
                    request.model, request.model_line = value.text, value.line
            if any(other.text == "--model_args" for other in arguments):
                request.model = None  # `--model` then names a kind of client
            if packed := re.search(r"\b(?:model|pretrained)=([^,]+)", argument.text):
                known = UNKNOWN not in packed[1]
                request.model, request.model_line = packed[1] if known else None, argument.line
            context.world.add_request(request)
            return True
    return False
