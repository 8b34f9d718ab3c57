"""The process in which one Python program stays imported, and parses one command after another."""

import json
import queue
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

from runthrough.asking.programs.installed import CannotJudge, InstalledProgram
from runthrough.asking.programs.scratch import Scratch

SECONDS_TO_PARSE = 120.0  # This must cover importing torch with no compiled files.
_START_DRIVER = (
    "import sys; sys.path[0] = sys.argv[1]; "
    "from parser_driver.main import main; main(*sys.argv[2:])"
)


class Answer(NamedTuple):
    verdict: str  # This is `accepted`, `refused` or `unknown`.
    message: str = ""
    unrecognized: Sequence[str] = ()  # The parser has no use for these words.
    looked_for: Sequence[str] = ()  # It took these words for files.
    reads_folder: bool = False  # It looked for files of its own in its working folder.
    reached_parser: bool = False
    is_stale: bool = False  # Its imports have read variables that were another command's.


class ParserProcess:
    def __init__(self, program: InstalledProgram, on_host: bool) -> None:
        self._program, self._on_host = program, on_host
        self._scratch: Scratch | None = None
        self._answers: dict[str, Answer] = {}
        self._has_hung = False

    def parse(self, words: Sequence[str], variables: Mapping[str, str]) -> Answer:
        question = json.dumps({"words": words, "variables": variables})
        if question not in self._answers:
            is_used = self._scratch is not None
            answer = self._ask(question)
            if is_used and not answer.reached_parser and not self._can_start_again():
                self.close()
                answer = self._ask(question)
            self._answers[question] = answer
        return self._answers[question]

    def forget(self) -> None:
        """The next question has the program imported anew."""
        self.close()
        self._answers = {key: each for key, each in self._answers.items() if not each.is_stale}

    def close(self) -> None:
        if self._scratch:
            self._scratch.close()
        self._scratch = None

    def _can_start_again(self) -> bool:
        """Not every program can start twice in one process. A repeated question shows it."""
        parsed = [question for question, each in self._answers.items() if each.reached_parser]
        return not parsed or (self._scratch is not None and self._ask(parsed[0]).reached_parser)

    def _ask(self, question: str) -> Answer:
        late = f"it did not parse its words in {SECONDS_TO_PARSE:g} s"
        if self._has_hung:
            raise CannotJudge(late)
        is_new = self._scratch is None
        if is_new:
            self._start()
        with suppress(OSError):
            self._input.write(question.encode() + b"\n")
        try:
            if line := self._lines.get(timeout=SECONDS_TO_PARSE):
                return Answer(**json.loads(line))
            reason = "it ends before it parses its words"
        except queue.Empty:
            reason, self._has_hung = late, is_new
        self.close()
        return Answer("unknown", reason)

    def _start(self) -> None:
        program, environment = self._program, self._program.environment
        assert environment
        needed = [*environment.folders, *filter(None, [program.repository])]
        self._scratch = scratch = Scratch(self._on_host, needed)
        driver = [str(environment.python), "-c", _START_DRIVER, str(Path(__file__).parent)]
        place = "host" if self._on_host else "sandbox"
        arguments = [place, program.kind, program.target, program.name, program.folder]
        child = scratch.start([*driver, *arguments], subprocess.PIPE)
        assert child.stdin and child.stdout and child.stderr
        self._input = scratch.enter_context(child.stdin)
        scratch.enter_context(child.stderr)
        self._lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=_relay, args=(child.stdout, self._lines), daemon=True).start()


def _relay(output: IO[bytes], lines: "queue.SimpleQueue[bytes]") -> None:
    with output:
        for line in output:
            lines.put(line)
    lines.put(b"")
