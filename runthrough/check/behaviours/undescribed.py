"""What a program may have done when nothing says what it does."""

import re
from collections.abc import Sequence
from itertools import pairwise

from runthrough.check.behaviours.arguments import look_up_paths
from runthrough.check.context import CommandContext
from runthrough.check.facts import Call, Purpose
from runthrough.check.requests import LOCAL_URL, send
from runthrough.programs.arguments import Argument, to_integer
from runthrough.programs.messages import code
from runthrough.programs.models import is_local
from runthrough.programs.refusals import Refusal
from runthrough.syntax.guessing import UNIX_SHELLS, program_name

_MAY_NAME_OUTPUT = re.compile(r"^-o|out|save|dir|dest|repo")
_MODEL_FLAG = re.compile(r"--(?:served[-_])?model(?:[-_]name)?")
_PORT_FLAG = re.compile(r"-p|--(?:\w+[-_])?port")
_URL = re.compile(r"https?://\S+")


def run(context: CommandContext, words: Sequence[Argument]) -> None:
    """Runs a command whose program has no description."""
    first = words[0]
    if first.text.startswith("-") or (len(words) == 1 and not first.known):
        return
    if context.started_as == "command" and first.text.startswith(("./", ".\\")):
        use = context.use(first, Purpose.RUN)
        context.source_file = use.shipped if use else None
    elif first.text.endswith((".sh", ".py")) and "/" in first.text:
        context.source_file = context.look_up(first)
    else:
        _refuse_typo(context, words)
    context.note_launch(words)
    may_do_anything(context, words)


def run_tool(context: CommandContext, call: Call) -> None:
    may_do_anything(context, [call.word, *call.arguments])


def may_do_anything(context: CommandContext, words: Sequence[Argument]) -> None:
    """It may write in its folder or at any path that it is given, and may listen on any port."""
    context.world.not_understood.add(context.block)
    context.world.unknown_commands.append(list(words))
    context.state.may_be_elsewhere |= _logs_in_elsewhere([word.text for word in words])
    look_up_paths(context, words)
    context.may_write_near()
    ports = _ports_given(words)
    if ports or not _send_to_url_given(context, words):
        context.listen(ports or None)
    for before, word in pairwise(words):
        _may_write(context, before, word)


def _may_write(context: CommandContext, before: Argument, word: Argument) -> None:
    files, text = context.world.files, word.text.rpartition("=")[2]
    path = None if text.startswith("-") else context.host_path(text)
    if entry := files.get(path):
        entry.opaque |= entry.line > 0 and not entry.is_file
    elif path:
        # `a/b` may be a hub id, unless there is a folder `a`.
        is_path = is_local(text) or ("/" in text and context.has(text.partition("/")[0]))
        if is_path or _MAY_NAME_OUTPUT.search(before.text + word.text[:20]):
            files.make(path, word.span, opaque=True).guessed = True


def _ports_given(words: Sequence[Argument]) -> tuple[int, ...]:
    texts = [part for word in words for part in word.text.split("=", 1)]
    values = (value for flag, value in pairwise(texts) if _PORT_FLAG.fullmatch(flag))
    return tuple(filter(None, (to_integer(value.partition(":")[0]) for value in values)))


def _send_to_url_given(context: CommandContext, words: Sequence[Argument]) -> bool:
    """A program that is given a URL on this machine is a client. Returns whether this one is."""
    for word in words[1:]:
        url = _URL.search(word.text)
        if url and LOCAL_URL.match(url[0]):
            models = [value for flag, value in pairwise(words) if _MODEL_FLAG.fullmatch(flag.text)]
            if packed := re.search(r"\b(?:model|pretrained)=([^,]+)", word.text):
                models = [word.with_text(packed[1])]
            elif any(other.text == "--model_args" for other in words):
                models = []  # `--model` then names a kind of client.
            request = send(context, word.with_text(url[0]), model=models[-1] if models else None)
            assert request
            request.guessed = True
            return True
    return False


def _logs_in_elsewhere(texts: list[str]) -> bool:
    """Examples are `ssh gpu`, `kubectl exec -it dev -- bash` and `apptainer shell dev.sif`."""
    first, *rest = texts
    if first == "ssh":
        return {"-N", "-f"}.isdisjoint(rest) and not any(" " in text for text in rest)
    asks_for_shell = bool(rest) and program_name(rest[-1]) in UNIX_SHELLS
    return rest[:1] == ["shell"] or (asks_for_shell and not {"exec", "run"}.isdisjoint(rest))


def _refuse_typo(context: CommandContext, words: Sequence[Argument]) -> None:
    """A typo of a described command counts only if it has one of that command's flags."""
    if not any("--" in word.text or word.text.startswith("-") for word in words[1:]):
        return
    texts = [program_name(word.text) for word in words[:3]]
    if (found := context.world.catalog.command_meant(*texts)) is None:
        return
    written, meant, program = found
    has_its_flag = any(word.text.partition("=")[0] in program.flags for word in words)
    is_pages_own = not context.world.files.by_name.keys().isdisjoint((texts[0], meant))
    if written.startswith(f"{meant}--") or (
        has_its_flag and not is_pages_own and not context.source_file
    ):
        span = words[0].span.to(words[: len(written.split())][-1].span)
        message = f"{code(written)} is not a known command, but {code(meant)} is"
        fix = f"write {code(meant)}"
        context.refuse(Refusal("misspelt-program", span, message, fix, is_parsers=True))
