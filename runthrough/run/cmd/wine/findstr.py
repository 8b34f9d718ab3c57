"""Windows' `findstr`, which in Wine 8 finds nothing and always succeeds."""

import re
import sys
from glob import glob
from pathlib import Path

_SWITCHES = set("BEILMNRVX")


def pattern_of(text: str, is_literal: bool) -> str:
    """Its regular expressions have only `.`, `*`, `^`, `$`, classes and word boundaries."""
    if is_literal:
        return re.escape(text)
    pieces = re.findall(r"\\.|\[[^]]+\]|.", text)
    special = {r"\<": r"\b", r"\>": r"\b"} | {mark: mark for mark in ".*^$"}
    return "".join(
        special.get(each) or (each if len(each) > 2 else re.escape(each[-1])) for each in pieces
    )


def main(arguments: list[str]) -> int:
    phrases = [word[3:] for word in arguments if word[:3].upper() == "/C:"]
    options = [word for word in arguments if word[:1] == "/" and word[:3].upper() != "/C:"]
    names = [word.replace("\\", "/") for word in arguments if word[:1] != "/"]
    switches = set("".join(options).upper()) - {"/"}
    if not switches <= _SWITCHES or not (phrases or names):
        print(f"FINDSTR: under Wine, only /C: and /{''.join(sorted(_SWITCHES))}", file=sys.stderr)
        return 2
    is_literal = "L" in switches or (bool(phrases) and "R" not in switches)
    if not phrases:
        phrases, names = next(word for word in arguments if word[:1] != "/").split(), names[1:]
    start, end = ("^" * bool(switches & set("BX")), "$" * bool(switches & set("EX")))
    either = "|".join(pattern_of(phrase, is_literal) for phrase in phrases)
    wanted = re.compile(f"{start}(?:{either}){end}", re.IGNORECASE if "I" in switches else 0)

    has_wildcard = any("*" in name for name in names)
    paths = [path for name in names for path in sorted(glob(name)) or [name]]  # noqa: PTH207
    status = 1
    for path in paths if names else [None]:
        try:
            data = Path(path).read_bytes() if path else sys.stdin.buffer.read()
        except OSError:
            print(f"FINDSTR: Cannot open {path}", file=sys.stderr)
            continue
        for number, line in enumerate(data.decode(errors="replace").splitlines(), 1):
            if bool(wanted.search(line)) == ("V" in switches):
                continue
            status = 0
            if "M" in switches and path:
                print(path)
                break
            place = f"{path}:" * (len(paths) > 1 or has_wildcard) + f"{number}:" * ("N" in switches)
            print(place + line)
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
