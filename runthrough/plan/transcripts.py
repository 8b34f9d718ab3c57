"""Telling the commands of a terminal transcript from their output."""

import re
from typing import NamedTuple

from runthrough.pages.model import Block, Line, Shell
from runthrough.pages.prompts import UNIX_PROMPTS, VENV

_PROMPTS = [
    (Shell.POWERSHELL, re.compile(VENV + r"PS(?: [^>]{0,200})?> ?")),
    (Shell.CMD, re.compile(VENV + r"[A-Za-z]:\\[^>\s]{0,200}> ?")),
    *((None, prompt) for prompt in UNIX_PROMPTS),
]
_BARE_PROMPT = (None, re.compile(r"> "))
_SECOND_PROMPT = re.compile(r">>? ")
_HEREDOC = re.compile(r"(?<!<)<<-?\s*['\"]?([A-Za-z_]\w*)")
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|(?<!\S)#.*|(['"])""")


class Transcript(NamedTuple):
    commands: tuple[Line, ...]
    output: tuple[Line, ...]
    shell: Shell | None  # named by the prompt

    @property
    def script(self) -> str:
        return "".join(line.text + "\n" for line in self.commands)


def transcript_of(block: Block) -> Transcript:
    """In a block that opens with a prompt, a line without one is output. Otherwise none is."""
    first = next((text for _, text in block.lines if text.strip() and text[0] != "#"), "")
    known = (entry for entry in [*_PROMPTS, _BARE_PROMPT] if entry[1].match(first))
    shell, prompt = next(known, (None, None))
    if prompt is None:
        return Transcript(block.lines, (), None)
    commands: list[Line] = []
    output: list[Line] = []
    open_quote = heredoc = ""
    continued = False
    for line in block.lines:
        text = line.text
        if heredoc or open_quote or continued:
            match = _SECOND_PROMPT.match(text) or (None if heredoc else prompt.match(text))
        elif (match := prompt.match(text)) is None:
            is_comment = text.startswith("#") and not output
            (commands if is_comment else output).append(line)
            continue
        commands.append(line.cut(match.end() if match else 0))
        text = commands[-1].text
        if heredoc:
            heredoc = "" if text.strip() == heredoc else heredoc
            continue
        open_quote = next((m[1] for m in _QUOTED.finditer(open_quote + text) if m[1]), "")
        continued = text.rstrip().endswith(("\\", "^", " `", "|", "&&"))
        heredoc = found[1] if (found := _HEREDOC.search(text)) else ""
    return Transcript(tuple(commands), tuple(output), shell)
