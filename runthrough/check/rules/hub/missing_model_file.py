"""A command names a file, or a GGUF quantization, that the model does not have.

This covers a file that is downloaded, and one that a server loads from a downloaded folder.
Patterns, as in `--include`, are reported only if none of them matches a file.

Example:
      ```bash
    - llama-server -hf acme/chat-GGUF:Q5_K_M
    + llama-server -hf acme/chat-GGUF:Q4_K_M
      ```
"""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from runthrough.check.analysis import PageAnalysis
from runthrough.check.facts import NamedModel
from runthrough.check.rules.hub.asking import ELSEWHERE, asking, files_of
from runthrough.check.rules.registry import ERROR, Fault, system_rule
from runthrough.check.world import World
from runthrough.models.files import NotAsked
from runthrough.pages.spans import Located
from runthrough.programs.arguments import UNKNOWN, Argument
from runthrough.programs.messages import code, listing


@system_rule(ERROR, needs="--ask-hub")
def missing_model_file(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    for model in world.named_models:
        with asking(analysis, model):
            files = files_of(analysis, model).files
            for where, lacking, like in _lacking(model, files):
                if model.is_elsewhere:
                    raise NotAsked(ELSEWHERE)
                message = f"{code(model.name)} has no {lacking}"
                yield Fault(where, message, model, _nearest(like, files), cause=message)


def _lacking(model: NamedModel, files: list[str]) -> Iterator[tuple[Located, str, str]]:
    """Yields where the page names something absent, what that is, and a file name like it."""
    for file in model.files:
        if not _matches(file, files):
            yield file, f"file {code(file.text)}", file.text
    if model.patterns and not any(_matches(each, files) for each in model.patterns):
        first = model.patterns[0]
        yield first, f"file that matches {listing(p.text for p in model.patterns)}", first.text
    # With a preset, the repository only points to other models.
    picks = model.call.program.hub.picks_gguf and not model.files and "preset.ini" not in files
    if picks and UNKNOWN not in model.tag and "<" not in model.tag:
        tag = "" if model.tag == "latest" else model.tag
        if not any(re.search(rf"(?i){re.escape(tag)}(?:[.-].*)?\.gguf$", file) for file in files):
            yield (
                model,
                f"GGUF file for {code(tag)}" if tag else "GGUF file",
                f"{tag}.gguf",
            )


def _matches(wanted: Argument, files: list[str]) -> bool:
    """A name may be a folder or a pattern. A placeholder, or a shell's braces, may be anything."""
    text = wanted.text.removeprefix("./").rstrip("/")
    if re.search(rf"[{UNKNOWN}<{{]|\.\.\.|^[A-Z_]+$", text):
        return True
    return any(f == text or fnmatchcase(f, text) or fnmatchcase(f, f"{text}/*") for f in files)


def _nearest(name: str, files: list[str]) -> str:
    from difflib import get_close_matches  # A plain check has no use for it.

    alike = [file for file in files if file.rpartition(".")[2] == name.rpartition(".")[2]]
    near = get_close_matches(name, alike, cutoff=0) or get_close_matches(name, files)
    return f"it has {listing(near)}" if near else ""
