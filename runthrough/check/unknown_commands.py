"""What a program that is not described may have done."""

import re
from itertools import pairwise

from runthrough.check.context import CommandContext
from runthrough.check.facts import GuessedPath, Refusal, Server
from runthrough.check.requests import send
from runthrough.programs.arguments import Argument, to_integer
from runthrough.programs.downloads import LOCAL_URL, web_page_refusal
from runthrough.programs.effects import Send
from runthrough.programs.models import is_local

SOUNDS_LIKE_CLIENT = re.compile(r"client|bench|eval|test\b|query|request")

_SOUNDS_LIKE_SERVER = re.compile(
    r"serve|proxy|router|gateway|launch|compose|port-forward|^start|corn$"
)
_NAMES_OUTPUT = re.compile(r"^-o|out|save|dir|dest|repo")
NAMES_WRITTEN = re.compile(
    r"^-o$|(?<![a-z])(?:out|output|save|dest|dump|export|result|log)s?(?![a-z])"
)
_READS = re.compile(r"^-i$|^--(?:in|input|\w+[-_](?:dir|path|folder))(?![a-z])")
# The kinds of file that a repository holds, and that programs seldom write.
SOURCE_FILE = re.compile(
    r"\.(?:py|sh|ya?ml|toml|jinja|ipynb|proto)$|Dockerfile|requirements.*\.txt$"
)
_NAMES_MODEL = re.compile(r"--(?:served[-_])?model(?:[-_]name)?")


def run_unknown(
    context: CommandContext, arguments: list[Argument], is_checked: bool = False
) -> None:
    """Assumes the most: it may listen, and may write in its folder or at any path it is given."""
    world = context.world
    if not is_checked:
        world.not_understood.add(context.block)
        world.unknown_commands.append(arguments)
    look_up_inputs(context, arguments)
    context.mark_unknown_near("")
    forwards = re.search("proxy|router|gateway", arguments[0].text)
    if not forwards and (request := _guess_request(arguments[1:])):
        send(context, request, None)
        return
    _guess_server(context, arguments)
    for flag, argument in pairwise(arguments):
        text = argument.text.rpartition("=")[2]
        path = None if text.startswith("-") else context.host_path(text)
        # `a/b` may be a hub id, unless there is a folder `a`.
        is_path = is_local(text) or ("/" in text and context.has(text.partition("/")[0]))
        if entry := world.files.get(path):
            entry.opaque |= entry.line > 0 and not entry.is_file
            world.needs.append((argument.line, entry.line))
        elif path and (is_path or _NAMES_OUTPUT.search(flag.text + argument.text[:20])):
            world.files.make(path, argument.span, opaque=True).guessed = True


def look_up_inputs(context: CommandContext, arguments: list[Argument]) -> None:
    """By convention, `-o` and `--output_dir` name what is written, and a config is read."""
    for before, argument in pairwise(arguments):
        flag, equals, text = argument.text.rpartition("=")
        flag = flag if equals else before.text if before.text.startswith("-") else ""
        if text.startswith("-"):
            continue
        value, is_output = argument.with_text(text), NAMES_WRITTEN.search(flag) is not None
        if "config" in flag and (refusal := web_page_refusal(value)):
            context.world.refusals.append(Refusal(refusal, context.block))
        is_file = SOURCE_FILE.search(text) or re.search(
            r"\.(?:jsonl?|txt)$|/.*\.[a-z]\w{1,4}$", text
        )
        if is_file and not is_output and " " not in text:
            context.look_up(value, guessed=True)
        if (is_output or _READS.search(flag)) and (path := context.host_path(text)):
            exists = context.has(text) or context.in_repository(text) is not None
            context.world.guessed_paths.append(GuessedPath(value, path, is_output, exists))


def _guess_server(context: CommandContext, arguments: list[Argument]) -> None:
    """A program that is not described may listen, on a port that it is given or on any."""
    texts = [argument.text for argument in arguments]
    ports = [
        port
        for flag, value in pairwise([*texts, ""])
        if flag == "-p" or (flag.startswith("-") and "port" in flag.lower().partition("=")[0])
        if (port := to_integer((flag.partition("=")[2] or value).partition(":")[0]))
    ]
    names = [text.lower().rpartition("/")[2] for text in texts[:3] if not text.startswith("-")]
    sounds_like = any(map(_SOUNDS_LIKE_SERVER.search, names))
    if sounds_like and not ports:  # as in `http.server 8000`
        bare = (to_integer(text) for flag, text in pairwise(texts) if not flag.startswith("-"))
        ports = [port for port in bare if port and 1024 <= port < 65536][:1]
    if (ports or sounds_like) and not any(map(SOUNDS_LIKE_CLIENT.search, names)):
        server = Server(arguments[0].span, context.block, context.command, context.container)
        server.ports = tuple(ports) if ports and not context.container else None
        server.guessed_from = "" if sounds_like else texts[0]
        context.world.servers.append(server)


def _guess_request(arguments: list[Argument]) -> Send | None:
    """A program that is not described is a client if it is given a URL on this machine."""
    for argument in arguments:
        found = "http" in argument.text and re.search(r"https?://\S+", argument.text)
        if not found or not LOCAL_URL.match(found[0]):
            continue
        named = [value for flag, value in pairwise(arguments) if _NAMES_MODEL.fullmatch(flag.text)]
        if packed := re.search(r"\b(?:model|pretrained)=([^,]+)", argument.text):
            named = [argument.with_text(packed[1])]
        elif any(other.text == "--model_args" for other in arguments):
            named = []  # `--model` then names a kind of client
        return Send(argument.with_text(found[0]), model=named[-1] if named else None, guessed=True)
    return None
