"""Stand-ins for installers. They install nothing, but the files that they are given must exist."""

from itertools import pairwise

from runthrough.programs.effects import Purpose
from runthrough.spelling import near_miss, words
from runthrough.standins.notes import Kind, note
from runthrough.standins.programs.errors import CannotRun, Refusal
from runthrough.standins.programs.machines import Host
from runthrough.standins.programs.performing import access

_CHANGES = words("install uninstall update upgrade remove create activate deactivate sync add init")
_TELLS = words("list show freeze config check cache download --version -V")
_NAME_A_FILE = words("-r --requirement -c --constraint")


def pip(name: str, arguments: list[str]) -> None:
    note(Kind.USED, "pip")
    note(Kind.MADE_UP, f"the real output of {name}")
    verb = _verb(name, arguments, (*_CHANGES, *_TELLS))
    if verb == "install" and arguments[-1] == verb:
        raise Refusal("nothing to install is named")
    if arguments[-1] in _NAME_A_FILE:
        raise Refusal(f"`{arguments[-1]}` takes a file, but none follows")
    for before, word in pairwise(arguments):
        is_local = before in _NAME_A_FILE or word.startswith(".") or word.endswith(".whl")
        if is_local and "://" not in word:
            access(word.partition("[")[0], Purpose.READ, Host())
    print(f"A stand-in for `{name} {verb}` changed nothing.")


def package_manager(name: str, arguments: list[str]) -> None:
    note(Kind.USED, name)
    print(f"A stand-in for `{name} {_verb(name, arguments, _CHANGES)}` changed nothing.")


def _verb(name: str, arguments: list[str], known: tuple[str, ...]) -> str:
    verb = next((word for word in arguments if word in known or not word.startswith("-")), "")
    if verb in known:
        return verb
    if meant := near_miss(verb, known):
        raise Refusal(f"there is no command `{verb}`; did you mean `{meant}`?")
    raise CannotRun(f"`{name} {verb}` has no stand-in")
