"""curl and wget stay real, and are sent to the stand-in for the internet."""

import re

from runthrough.spelling import near_miss
from runthrough.standins.notes import settings
from runthrough.standins.programs.errors import CannotRun
from runthrough.standins.programs.machines import LOOPBACK, Host
from runthrough.standins.programs.real import run_real

_ADDRESS = re.compile(r"https?://(?P<rest>(?P<host>[\w.-]+)(?P<port>:\d+)?(?:[/?].*)?)")
_VALUE_IS_NO_TARGET = re.compile(r"-[dHFex]|--(?:data.*|json|header|form|referer|proxy|post-data)")
_SAVES = re.compile(r"-[A-Za-z]*[oOP]|--output(?:-dir|-document)?|--directory-prefix")


def fetch(name: str, arguments: list[str]) -> None:
    passed = []
    for before, word in zip(["", *arguments], arguments, strict=False):
        address = None if _VALUE_IS_NO_TARGET.fullmatch(before) else _ADDRESS.fullmatch(word)
        if address and not (address["host"] in LOOPBACK or near_miss(address["host"], LOOPBACK)):
            if address["port"] or "." not in address["host"]:
                raise CannotRun(f"there is no stand-in for the server at {address['host']}")
            word = f"http://127.0.0.1:{settings().internet_port}/{address['rest']}"
        elif before == "--proto":
            word = "=http,https"
        elif _SAVES.fullmatch(before) and settings().drives and "\\" in word:
            word = Host().absolute(word)
        passed.append(word)
    run_real(name, passed)
