"""A stand-in for a server takes its ports on loopback, and answers until it is ended."""

import errno
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from http.server import ThreadingHTTPServer

from runthrough.programs.arguments import Argument
from runthrough.programs.effects import Serve
from runthrough.programs.invocation import Invocation
from runthrough.programs.models import Draft, Model
from runthrough.standins.notes import Kind, note
from runthrough.standins.programs.api import Api, Handler, Served
from runthrough.standins.programs.errors import USAGE_ERROR, CannotRun, Refusal
from runthrough.standins.programs.machines import Host
from runthrough.standins.programs.model_lists import folders_listed_in
from runthrough.standins.programs.models import why_no_model


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


def listen(serve: Serve, invocation: Invocation, machine: Host) -> None:
    http, other = _port(serve.port), _port(invocation.role_or_default("other_port"))
    if not http and not other:
        raise CannotRun(
            f"the description of {invocation.description.name} gives it no default port"
        )
    if http == other:
        raise Refusal(f"port {http} cannot serve two protocols", USAGE_ERROR)
    models, bind = _models(serve, invocation, machine), invocation.role_or_default("bind")
    keys = [key.text for option in invocation.role_options("api_key")[-1:] for key in option.values]
    loads_any = not (serve.names or serve.model_list or invocation.description.roles)
    api = Api(invocation.description, models, keys, loads_any)
    reachable = {}
    for port, speaks in ((http, api), (other, None)):
        for host_port in machine.ports_for(port, bind.text if bind else None) if port else ():
            server = _bind(host_port, speaks)
            reachable[port] = server.server_port
            threading.Thread(target=server.serve_forever, daemon=True).start()
    signal.signal(signal.SIGPIPE, signal.SIG_IGN)  # a client may leave in mid-answer
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(0))
    names = ", ".join(models()) or "no model"
    print(f"A stand-in for {invocation.description.name} serves {names} on port {http or other}.")
    sys.stdout.flush()
    machine.is_listening(reachable)
    threading.Event().wait()


def _models(serve: Serve, invocation: Invocation, machine: Host) -> Callable[[], dict[str, Served]]:
    """What it serves at any moment. A server watches the file that lists its models."""
    if serve.model_list is None:
        device, task = invocation.role_or_default("device"), invocation.role("task")
        machine.check_device(device.text if device else (serve.model and serve.model.device) or "")
        one = _served(serve.model, serve.draft)
        one = one._replace(task=task.text) if task else one
        return lambda: dict.fromkeys(serve.names or [invocation.description.name], one)
    file = serve.model_list.text
    models, faults = _load_list(file, machine)
    if faults and not models:
        raise Refusal(faults[0])
    for fault in faults:  # the server goes on with the rest
        note(Kind.DOUBTED, fault)

    def watch_list() -> dict[str, Served]:
        nonlocal models
        with suppress(Refusal):
            models = _load_list(file, machine)[0]
        return models

    return watch_list


def _served(model: Model | None, draft: Draft | None) -> Served:
    return Served((draft.method or "fast_draft") if draft else None, model.task if model else None)


def _load_list(file: str, machine: Host) -> tuple[dict[str, Served], list[str]]:
    models: dict[str, Served] = {}
    faults = []
    for name, folder in folders_listed_in(file, machine).items():
        model = machine.model_at(folder)
        try:
            if reason := why_no_model(machine.find(folder), machine.about(folder)):
                raise Refusal(reason)
            machine.check_device((model and model.device) or "")
        except Refusal as refusal:
            faults.append(f"`{name}` does not load: {refusal}")
        else:
            served = _served(model, model.recorded_draft if model else None)
            models |= dict.fromkeys([name, *(model.aliases if model else ())], served)
    return models, faults


def _port(argument: Argument | None) -> int:
    text = argument.text if argument else ""
    if text and not (text.isdigit() and int(text) < 65536):
        raise Refusal(f"`{text}` is not a port", USAGE_ERROR)
    return int(text or 0)


def _bind(port: int, api: Api | None) -> _Server:
    try:
        return _Server(("127.0.0.1", port), partial(Handler, api))
    except PermissionError as error:
        raise CannotRun(f"port {port} is below 1024, which the sandbox does not allow") from error
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise
        raise Refusal(
            f"port {port} is already in use by an earlier server; the page must stop that one, "
            "or mark with `stop-servers` where the reader presses Ctrl+C"
        ) from error
