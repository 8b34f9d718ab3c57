"""What each effect does in the sandbox, to its real disk and on its real sockets."""

from runthrough.programs.arguments import read_json
from runthrough.programs.description import Description
from runthrough.programs.effects import (
    Access,
    Certainty,
    Effect,
    Listen,
    ListModel,
    Name,
    Purpose,
    ReadJson,
    Refuse,
    Send,
    Serve,
    Write,
    WriteModel,
)
from runthrough.programs.invocation import Invocation
from runthrough.standins.notes import Kind, note
from runthrough.standins.placeholders import clone_around
from runthrough.standins.programs.errors import USAGE_ERROR, CannotRun, Refusal
from runthrough.standins.programs.listening import listen
from runthrough.standins.programs.load import send_load
from runthrough.standins.programs.machines import Host
from runthrough.standins.programs.model_lists import edit_list
from runthrough.standins.programs.models import leave_model, model_in, why_no_model


def perform(effect: Effect, invocation: Invocation, machine: Host) -> None:
    """All but those of containers, which the stand-in for Docker performs."""
    match effect:
        case Refuse():
            _refuse(effect, invocation.description)
        case Access(path, purpose):
            access(path.text, purpose, machine)
        case ReadJson(text, reader):
            if read_json(text.text).value is None:
                raise Refusal(f"{reader} takes JSON, but it got `{text.text}`", USAGE_ERROR)
        case Write(path, is_file, _):
            target = machine.writable(path.text)
            (target.parent if is_file else target).mkdir(parents=True, exist_ok=True)
            target.touch()
        case WriteModel(folder, model, files):
            leave_model(machine.writable(folder.text), model, files)
            print(f"A stand-in for {model.source} is in {folder.text}.")
        case ListModel():
            edit_list(effect, machine)
        case Serve():
            listen(effect, invocation, machine)
        case Send():
            send_load(effect, invocation, machine)
        case Name() | Listen():
            pass  # these only tell `check` what a later step may rely on
        case _:
            raise CannotRun(f"{invocation.description.name} has no stand-in here")


def _refuse(refusal: Refuse, description: Description) -> None:
    message = f"{refusal.message}; {refusal.fix}" if refusal.fix else refusal.message
    if refusal.certainty is not Certainty.UNLISTED or description.stand_in.refuses_unknown_flags:
        raise Refusal(message, USAGE_ERROR)
    note(Kind.DOUBTED, f"by its description, {refusal.message}")


def access(written: str, purpose: Purpose, machine: Host) -> None:
    path, about = machine.find(written), machine.about(written)
    if purpose in (Purpose.MODEL, Purpose.DRAFT):
        if reason := why_no_model(path, about, purpose.name.lower()):
            raise Refusal(reason)
    elif purpose is not Purpose.WRITE and not (path.exists() or clone_around(path)):
        raise Refusal(f"{about} does not exist")
    for folder in filter(model_in, sorted(path.rglob("*"))) if purpose is Purpose.LIST else ():
        print(folder.relative_to(path))
