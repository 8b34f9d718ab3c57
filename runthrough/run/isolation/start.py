"""Setting a route apart from the user's files, Python environment and caches."""

import os
import shlex
import time
from contextlib import ExitStack

from runthrough.run.isolation import caches
from runthrough.run.isolation.spawning import Spawner
from runthrough.run.isolation.variables import ON_HOST_VARIABLE
from runthrough.run.isolation.workspace import Workspace, find_program
from runthrough.run.options import Options
from runthrough.run.python import layer
from runthrough.run.sandbox.mounts import layer_at
from runthrough.run.sandbox.start import sandboxed

NO_SUDO = "sudo cannot work in the sandbox: run the tester as root, or pass --on-host"


def isolate(workspace: Workspace, page_text: str, options: Options, stack: ExitStack) -> Spawner:
    """Returns what starts the page's programs. The sandbox ends when `stack` closes."""
    python_folders = layer.lay_out(workspace, page_text)
    for name in () if os.name == "nt" else ("clear", "tput"):  # They fail with TERM=dumb.
        if program := find_program(name):
            workspace.add_shim(name, f'TERM=xterm exec {shlex.quote(program)} "$@"')
    stack.callback(caches.drop_those_with_secrets, options.secrets, since=time.time())
    if options.on_host:
        if options.stand_ins:
            caches.lay_out_for_host_without_models(workspace)
        else:
            caches.lay_out_for_host(workspace, page_text)
        workspace.environment[ON_HOST_VARIABLE] = "true"  # for a page that runs the tester
        return Spawner()
    if os.getuid():
        workspace.add_shim("sudo", f"echo '{NO_SUDO}' >&2; exit 1")
    shared = caches.lay_out_for_sandbox(workspace, with_models=not options.stand_ins)
    written = [(each, layer_at(workspace.view.layers, each.place) / "upper") for each in shared]
    stack.callback(caches.keep_downloads, workspace, written, with_models=not options.stand_ins)
    return stack.enter_context(sandboxed(workspace, shared, python_folders, page_text))
