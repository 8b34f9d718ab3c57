"""wget: its requests, and the files that it saves."""

from runthrough.programs.downloads import download, needs_folder
from runthrough.programs.effects import Effects, Machine, Send, Unknown
from runthrough.programs.invocation import Invocation


def run(invocation: Invocation, machine: Machine) -> Effects:
    file = invocation.value("--output-document")
    folder = None if file else invocation.value("--directory-prefix")
    if file:
        yield from needs_folder(file)
    if invocation.given.keys() & {"-r", "--recursive", "-i", "-x", "--content-disposition"}:
        yield Unknown(f"{folder.text}/" if folder else "")
    for url in invocation.positionals:
        yield Send(url)
        yield from download(url, folder, file)
