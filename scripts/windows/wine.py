"""Usage: wine.py PROGRAM [ARGUMENT...]

Runs a Windows program, such as `python`, in the prefix that install.sh fills.
conda-forge has no curl for Windows, so `curl.exe` there is the bridge to this machine's curl.
"""

import os
import re
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

from runthrough.run.cmd.wine.bridge import Bridge, Call
from runthrough.run.cmd.wine.detection import BRIDGED_VARIABLE
from runthrough.run.cmd.wine.paths import Drives
from runthrough.run.cmd.wine.prefix import WINE_VARIABLES
from runthrough.run.isolation.workspace import user_cache

PREFIX = Path(__file__).resolve().parents[2] / ".venv" / "wine"
DRIVES = Drives({"c:": PREFIX / "drive_c", "z:": Path("/")})
WINE_CRASHED = 75
NOT_INHERITED = (
    # Paths of Linux's.
    *("PYTHONPATH", "PIP_FIND_LINKS", "SHELL", "SSL_CERT_DIR", "TMPDIR", "VIRTUAL_ENV"),
    *("XDG_CACHE_HOME", "SPECSERVE_CACHE"),
    "PYTHONDONTWRITEBYTECODE",  # each start of the engine would compile torch again
    *("PYTHONUTF8", "PYTHONIOENCODING"),  # they would hide the faults of code page 1252
)


def environment() -> dict[str, str]:
    models = Path(os.environ.get("HF_HOME") or user_cache() / "huggingface")
    return {
        **{name: value for name, value in os.environ.items() if name not in NOT_INHERITED},
        **WINE_VARIABLES,
        "WINEDEBUG": os.environ.get("WINEDEBUG", "-all"),
        "WINEPREFIX": str(PREFIX),
        "WINEPATH": r"C:\Python;C:\Tools;C:\PowerShell",
        # torch needs Python's own C runtime in place of Wine's. PowerShell needs mscoree, which
        # is kept out only while the prefix is made, when it would ask for Mono.
        "WINEDLLOVERRIDES": "ucrtbase=n,b;mshtml,winemenubuilder.exe,winedbg.exe="
        + ("" if (PREFIX / ".ready").exists() else ";mscoree="),
        # torch's OpenMP otherwise asks for the processors' layout, which Wine does not give.
        "KMP_AFFINITY": "disabled",
        "HF_HOME": DRIVES.to_windows(models.resolve()),
        "HF_HUB_DISABLE_SYMLINKS": "1",  # Wine says that it made a link, and makes none
        # Windows's sockets refuse the endless waits that some proxies' users set.
        "HF_HUB_ETAG_TIMEOUT": str(min(int(os.environ.get("HF_HUB_ETAG_TIMEOUT", 10)), 86400)),
        BRIDGED_VARIABLE: "curl",
    }


def start_curl(call: Call) -> subprocess.Popen[bytes]:
    folder = DRIVES.to_linux(call.folder, PREFIX) or PREFIX
    arguments = [DRIVES.map_argument(argument, folder) for argument in call.arguments]
    return subprocess.Popen(
        ["curl", "--disable", *settings_of(call, folder), *arguments],
        cwd=folder,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        bufsize=0,
    )


def settings_of(call: Call, folder: Path) -> list[str]:
    """The options in the `_curlrc` through which the runner sees HTTP statuses on Windows."""
    file = DRIVES.to_linux(call.variables.get("CURL_HOME", ".") + "/_curlrc", folder)
    text = file.read_text("utf-8") if file and file.exists() else ""
    pairs = re.findall(r'^([\w-]+) = "(.*)"$', text, re.MULTILINE)
    return [
        word for name, path in pairs for word in (f"--{name}", DRIVES.map_argument(path, folder))
    ]


def main(command: list[str]) -> int:
    # Under Wine 8, Python fails to start unless its standard streams are pipes or a terminal.
    with (
        closing(Bridge(start_curl)) as bridge,
        subprocess.Popen(
            ["wine", *command],
            env=environment() | bridge.variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as wine,
    ):
        assert wine.stdin and wine.stdout
        wine.stdin.close()
        # Wine's services inherit the pipe and outlive the program, so it has no end to wait for.
        os.set_blocking(wine.stdout.fileno(), False)
        while True:
            status = wine.poll()
            sys.stdout.buffer.write(output := wine.stdout.read() or b"")
            sys.stdout.flush()
            if b"wineserver crashed" in output:  # its programs would wait for it for ever
                wine.kill()
                return WINE_CRASHED
            if status is not None:
                return status
            time.sleep(0.05)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
