"""Asks a program that is not Python. Help texts leave flags out, so one alone proves nothing."""

import mmap
import re
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from runthrough.asking.programs.installed import CannotJudge, InstalledProgram
from runthrough.asking.programs.scratch import Scratch
from runthrough.asking.programs.words import quotes, words_of
from runthrough.check.launches import Launch, Outcome, Verdict
from runthrough.programs.arguments import UNKNOWN, Argument
from runthrough.programs.sources.help_text import read_help

SECONDS_FOR_HELP = 10.0
_NO_SUCH_FLAG = "--zq-no-such-flag"
_LONG_FLAG = re.compile(r"--[A-Za-z][\w-]+(?==|$)")
_VERSION = re.compile(
    r"(?i:version)\W{1,3}(?:is )?v?(\d[\w.+-]*(?: \(\w+\))?)|\bv?(\d+\.\d[\w.+-]*)"
)


class HelpText:
    def __init__(self, program: InstalledProgram, on_host: bool) -> None:
        self._program, self._on_host = program, on_host
        self._scratch: Scratch | None = None
        self._outputs: dict[tuple[str, ...], tuple[int, str]] = {}
        self._has_hung = False

    def judge(self, launch: Launch) -> Verdict:
        words = words_of(launch)
        if not any(_LONG_FLAG.match(word.text) for word in words):
            raise CannotJudge("it is not Python, and is given no long flag")
        verbs, text = self._help_for(words)
        if [word.text for word in words[len(verbs) :][:1]] == [UNKNOWN]:
            raise CannotJudge("its subcommand may be one that only a run would reveal")
        end = next((n for n, word in enumerate(words) if word.text == "--"), len(words))
        judged, doubt = [], None
        for index, word in enumerate(words[:end]):
            if not (found := _LONG_FLAG.match(word.text)):
                continue
            flag = word.with_text(found[0])
            if not quotes(text, flag.text):
                before = ["1" if UNKNOWN in each.text else each.text for each in words[:index]]
                if said := self._refusal(before, flag.text):
                    return Verdict(launch, Outcome.REFUSED, self._label, said, flag, (flag,))
                if said is None:
                    is_own = not _has_operand(words[len(verbs) : index])
                    doubt = doubt or (flag if is_own and self._lacks(flag.text, text) else None)
                    continue
            judged.append(flag)
        if doubt:
            asked = " ".join([self._program.name, *verbs, "--help"])
            return Verdict(launch, Outcome.UNLISTED, self._label, asked, doubt, tuple(judged))
        return Verdict(launch, Outcome.FLAGS_EXIST, judged=tuple(judged))

    def close(self) -> None:
        if self._scratch:
            self._scratch.close()
        self._scratch = None

    def _help_for(self, words: list[Argument]) -> tuple[list[str], str]:
        """Returns the subcommands among the first words, and the help of every level."""
        if self._on_host and self._is_script:
            raise CannotJudge("it is a script, which may ignore --help, so it needs the sandbox")
        verbs: list[str] = []
        text = whole = self._run("--help")[1]
        for word in words:
            listed = rf"(?m)^\s+(?:\S+ )?{re.escape(word.text)}(?:[,:]|\s|$)"
            if not (word.text[:1].isalpha() and re.search(listed, text)):
                break
            verbs.append(word.text)
            text = self._run(*verbs, "--help")[1]
            whole += text
        if not read_help(whole).flags:
            raise CannotJudge("its --help lists no flags")
        return verbs, whole

    def _refusal(self, before: Sequence[str], flag: str) -> str | None:
        """Returns what the program says against the flag, or None if it objects to no flag."""
        if self._on_host or self._has_hung:
            return None  # It may start to work.
        control = self._complaint(before, _NO_SUCH_FLAG)
        if not control:
            return None
        said = self._complaint(before, flag)
        # It may add a suggestion. Other words are about the value of a flag that it does have.
        return said if said.startswith(control.replace(_NO_SUCH_FLAG[2:], flag[2:])) else ""

    def _complaint(self, before: Sequence[str], flag: str) -> str:
        # The flag may take the first `--help` for its value.
        status, output = self._run(*before, flag, "--help", "--help")
        lines = (line for line in output.splitlines() if quotes(line.replace("--", " "), flag[2:]))
        line = next(lines, "") if status else ""
        return line.strip().replace(self._program.target, self._program.name)

    def _lacks(self, flag: str, text: str) -> bool:
        """A hidden flag is in the program's file all the same, if that is where its flags are."""
        listed = [each for each in read_help(text).flags if each.startswith("--")]
        names = [each[2:].removeprefix("no-") for each in (flag, *listed)]
        has_own, *has_listed = (
            self._has_bytes(name) or self._has_bytes(name.replace("-", "_")) for name in names
        )
        return bool(listed) and all(has_listed) and not has_own

    @cached_property
    def _is_script(self) -> bool:
        with Path(self._program.target).open("rb") as file:
            return file.read(2) == b"#!" or self._program.target.lower().endswith((".bat", ".cmd"))

    def _has_bytes(self, text: str) -> bool:
        with (
            Path(self._program.target).open("rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
        ):
            return content.find(text.encode()) >= 0

    @cached_property
    def _label(self) -> str:
        asks = quotes(self._run("--help")[1], "--version") or not self._on_host
        status, output = self._run("--version") if asks else (1, "")
        found = None if status else _VERSION.search(output)
        return f"{self._program.name} {(found[1] or found[2]) if found else '(version unknown)'}"

    def _run(self, *words: str) -> tuple[int, str]:
        if words not in self._outputs:
            self._scratch = self._scratch or Scratch(self._on_host)
            try:
                command = [self._program.target, *words]
                self._outputs[words] = self._scratch.run(command, SECONDS_FOR_HELP)
            except TimeoutError:
                self.close()
                self._has_hung = True
                self._outputs[words] = 0, ""
        return self._outputs[words]


def _has_operand(words: list[Argument]) -> bool:
    """The flags after an operand may be those of a subcommand, or of another program."""
    texts = ["", *(word.text for word in words)]
    return any(
        not text.startswith("-") and (not before.startswith("-") or "=" in before)
        for before, text in pairwise(texts)
    )
