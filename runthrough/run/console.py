"""The pseudo-terminals of one shell.

A reader's terminal shows standard output and standard error in the order in which they were
written. A page often shows only the first, so the runner must also tell them apart, which one
pseudo-terminal cannot do. So each stream has its own, and they take turns: while one may be
written to, a write to another waits, for a few milliseconds at most.
"""

import errno
import fcntl
import itertools
import os
import select
import struct
import termios
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

from runthrough.run.isolation.spawning import Spawner
from runthrough.run.logs import Log, Output

# The window is so large that programs do not wrap, cut or page their output.
ROWS, COLUMNS = 1000, 200

_SHORTEST_TURN_SECONDS, _LONGEST_TURN_SECONDS = 0.0005, 0.004
_ECHO_SECONDS = 0.05
_MOST_READS_AT_ONCE = 256
# PowerShell asks this before it prints a table, and waits for the answer.
_WHERE_IS_THE_CURSOR, _AT_THE_TOP_LEFT = b"\x1b[6n", b"\x1b[1;1R"
_OUTPUT_MODES, _LOCAL_MODES = 1, 3  # indexes into the result of `tcgetattr`


class Pty:
    """One pseudo-terminal. A thread appends whatever is written to it to `logs`."""

    def __init__(self, spawner: Spawner, keyboard: "Pty | None" = None) -> None:
        self.master, self.slave, self.path = spawner.open_pty()
        self._keyboard = keyboard or self
        self.logs: Sequence[Log | None] = ()
        self.bytes_copied = 0
        self._is_open = True
        self._lock = threading.Lock()
        fcntl.ioctl(self.slave, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLUMNS, 0, 0))
        if keyboard:  # With newlines left as they are, output passes many times faster.
            modes = termios.tcgetattr(self.slave)
            modes[_OUTPUT_MODES] &= ~termios.OPOST
            termios.tcsetattr(self.slave, termios.TCSANOW, modes)
        os.set_blocking(self.master, False)
        os.set_blocking(self.slave, False)
        threading.Thread(target=self._follow, daemon=True).start()

    def hold(self) -> None:
        """Makes every write wait, and records the earlier ones."""
        with suppress(termios.error):  # macOS revokes the terminal of a shell that has exited
            termios.tcflow(self.slave, termios.TCOOFF)
        self._copy()

    def resume(self) -> None:
        with suppress(termios.error):
            termios.tcflow(self.slave, termios.TCOON)

    def release(self) -> None:
        """Lets the pseudo-terminal close as soon as no program has it open."""
        os.close(self.slave)

    def _follow(self) -> None:
        while self._is_open:
            select.select([self.master], [], [])
            self._copy()
        os.close(self.master)

    def _copy(self) -> None:
        with self._lock:
            data = self._read()
            self.bytes_copied += len(data)
            for log in filter(None, self.logs if data else ()):
                with suppress(OSError), log.path.open("ab") as file:
                    file.write(data)
            if _WHERE_IS_THE_CURSOR in data and self._keyboard._is_open:
                with suppress(OSError):
                    os.write(self._keyboard.master, _AT_THE_TOP_LEFT)

    def _read(self) -> bytes:
        chunks: list[bytes] = []
        try:
            while self._is_open and len(chunks) < _MOST_READS_AT_ONCE:
                chunks.append(os.read(self.master, 65536))
                self._is_open = bool(chunks[-1])
        except OSError as error:
            self._is_open = error.errno == errno.EAGAIN
        return b"".join(chunks)


class Console:
    """`keyboard` is the shell's standard input and its /dev/tty. The others take its output."""

    def __init__(self, spawner: Spawner) -> None:
        self._spawner = spawner
        self.keyboard = Pty(spawner)
        self.stdout, self.stderr = Pty(spawner, self.keyboard), Pty(spawner, self.keyboard)
        self._usual_modes = termios.tcgetattr(self.keyboard.slave)
        self._turn_lock = threading.Lock()
        self._is_over = threading.Event()
        self._switcher: threading.Thread | None = None

    def renew_streams(self) -> None:
        """Leaves the present streams to any background job, whose output thus stays apart."""
        earlier = (self.stdout, self.stderr)
        self.stdout, self.stderr = (Pty(self._spawner, self.keyboard) for _ in earlier)
        for pty in earlier:
            pty.release()

    def begin_command(self, output: Output) -> None:
        with suppress(termios.error):  # This also discards what no program has read.
            termios.tcsetattr(self.keyboard.slave, termios.TCSANOW, self._usual_modes)
            termios.tcflush(self.keyboard.slave, termios.TCIFLUSH)
        for pty in self._ptys:
            pty.hold()
        self.stdout.logs = (output.stdout, output.screen)
        self.stderr.logs = self.keyboard.logs = (output.stderr, output.screen)
        self._is_over.clear()
        self._switcher = threading.Thread(target=self._take_turns, daemon=True)
        self._switcher.start()

    def end_command(self) -> None:
        """Returns once all that was printed is in the logs. From then on, no write has to wait."""
        if self._switcher:
            self._is_over.set()
            self._switcher.join()
            self._switcher = None
            for pty in self._ptys:
                pty.resume()

    def type(self, line: str) -> None:
        """The program's reply is held back until the terminal has echoed the line."""
        with self._turn_lock:
            self.keyboard.resume()
            os.write(self.keyboard.master, f"{line}\r".encode())
            time.sleep(_ECHO_SECONDS)
            self.keyboard.hold()

    def wants_input(self) -> bool:
        """Returns whether a program is reading a line, or has asked for single keys."""
        try:
            # On Linux, a read of no bytes fails only while another read is waiting.
            os.read(self.keyboard.slave, 0)
            modes = termios.tcgetattr(self.keyboard.slave)[_LOCAL_MODES]
        except (OSError, termios.error) as error:
            return isinstance(error, BlockingIOError)
        return not (modes & termios.ICANON and modes & termios.ECHO)

    def hides_input(self) -> bool:
        """Returns whether a line is being read without an echo, as a password is."""
        modes = termios.tcgetattr(self.keyboard.slave)[_LOCAL_MODES]
        return bool(modes & termios.ICANON and not modes & termios.ECHO)

    def foreground_group(self) -> int:
        return os.tcgetpgrp(self.keyboard.master)

    def close(self) -> None:
        self.end_command()
        for pty in self._ptys:
            pty.release()

    @property
    def _ptys(self) -> tuple[Pty, Pty, Pty]:
        return self.stdout, self.stderr, self.keyboard

    def _take_turns(self) -> None:
        seconds = _SHORTEST_TURN_SECONDS
        for pty in itertools.cycle(self._ptys):
            before = pty.bytes_copied
            with self._turn_lock:
                pty.resume()
                is_over = self._is_over.wait(seconds)
                pty.hold()
            if is_over:
                return
            is_idle = pty.bytes_copied == before
            seconds = (
                min(1.2 * seconds, _LONGEST_TURN_SECONDS) if is_idle else _SHORTEST_TURN_SECONDS
            )
