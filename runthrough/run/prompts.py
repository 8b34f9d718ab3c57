"""Notices that a command waits for the reader to type, and finds the answer on the page."""

import re
import time
from contextlib import suppress

import psutil

from runthrough.run.jobs import Job
from runthrough.run.outputs.matching import WILDCARD
from runthrough.run.processes import name_of
from runthrough.run.terminal import Terminal

# A program that reads the terminal has to be silent and idle for this long to count as waiting.
SECONDS_IF_SURE, SECONDS_IF_UNSURE = 0.3, 3.0

PYTHON_PROMPT = ">>>"

_PYTHON_CONTINUES = "..."
_BUSY_SHARE_OF_A_CORE = 0.2
_PROMPT = re.compile(r"(?:[:?>$#\])\u203a»]|^\.\.\.)\s*$")
_CTRL_D = "\x04"
_PAUSE = re.compile(r"\b(?:press|hit) \W?(?:enter|return|any key)\b", re.IGNORECASE)
_ASKS_FOR_TEXT = re.compile(r"\b(?:type|paste|input|your|password)\b", re.IGNORECASE)
# These read the terminal all the time, on behalf of a program that runs elsewhere.
_RELAYS = ("docker", "docker-compose", "podman", "kubectl", "ssh")


class ShownAnswers:
    """A terminal echoes what is typed, so output that shows `Name: Ada` also gives the answer."""

    def __init__(self, shown: str = "") -> None:
        self._unread = [line.strip(" ") for line in shown.splitlines()]
        self._last_prompt = ""

    def answer_to(self, prompt: str) -> str | None:
        # The lines of a Python block follow each other, and an empty one ends it.
        lines = self._unread[:1] if prompt == _PYTHON_CONTINUES else self._unread
        for index, line in enumerate(lines if prompt else ()):
            answer = line.removeprefix(prompt).removeprefix(" ")
            if line.startswith(prompt) and answer != WILDCARD:
                self._unread, self._last_prompt = self._unread[index + 1 :], prompt
                return answer
        is_session_over = prompt == self._last_prompt != PYTHON_PROMPT and prompt.endswith(">")
        return _CTRL_D if is_session_over else None


def obvious_answer(prompt: str) -> str | None:
    """Returns what any reader would type, where the page need not say it."""
    if prompt == PYTHON_PROMPT:
        return _CTRL_D
    is_pause = _PAUSE.search(prompt) and not _ASKS_FOR_TEXT.search(prompt)
    return "" if prompt == _PYTHON_CONTINUES or is_pause else None


def is_relayed(processes: set[psutil.Process]) -> bool:
    return any(name_of(each) in _RELAYS for each in processes)


class PromptWatch:
    def __init__(self, terminal: Terminal, job: Job) -> None:
        self._terminal, self._job = terminal, job
        self._last_look = self._idle_since = time.monotonic()
        self._printed, self._cpu_seconds = 0, 0.0

    def prompt(self) -> str | None:
        """Returns the last line on the screen if the command is waiting, and else None."""
        console, now = self._terminal.console, time.monotonic()
        if console is None or not console.wants_input():
            self._idle_since = now
            return None
        processes = self._terminal.foreground(self._job)
        if self._has_worked(processes, now):
            self._idle_since = now
        screen = self._job.output.text(4000)
        is_shown = _PROMPT.search(screen.rpartition("\n")[2]) is not None
        is_direct = not is_relayed(processes)
        seconds = SECONDS_IF_SURE if is_shown and is_direct else SECONDS_IF_UNSURE
        if not (is_shown or is_direct) or now - self._idle_since < seconds:
            return None
        self._idle_since = now
        return screen.strip().rpartition("\n")[2].strip()

    def _has_worked(self, processes: set[psutil.Process], now: float) -> bool:
        """Returns whether the command has printed or computed since the last look."""
        printed, cpu_seconds = self._job.output.size(), 0.0
        for process in processes:
            with suppress(psutil.Error):
                cpu_seconds += sum(process.cpu_times()[:2])
        is_busy = cpu_seconds - self._cpu_seconds > _BUSY_SHARE_OF_A_CORE * (now - self._last_look)
        has_printed = printed != self._printed
        self._printed, self._cpu_seconds, self._last_look = printed, cpu_seconds, now
        return is_busy or has_printed
