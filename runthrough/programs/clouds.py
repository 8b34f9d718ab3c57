"""The clouds' command lines, as far as they name clusters and copy files."""

from runthrough.programs.effects import (
    Access,
    Effects,
    Name,
    NameKind,
    Opaque,
    Purpose,
    Unknown,
    Write,
)
from runthrough.programs.tool_calls import ToolCall, Workspace

_CLUSTER_GROUPS = (("container", "clusters"), ("aks",), ("eks",))
_COPIES = (("storage", "cp"), ("s3", "cp"), ("cp",))


def cloud(call: ToolCall, workspace: Workspace) -> Effects:
    if group := next((each for each in _CLUSTER_GROUPS if call.starts(*each)), None):
        yield from _cluster(call, len(group))
    elif copy := next((each for each in _COPIES if call.starts(*each)), None):
        yield from _copy(call, len(copy))
    else:
        yield Opaque()


def _cluster(call: ToolCall, start: int) -> Effects:
    rest = call.operands[start:]
    verb = rest[0].text if rest else ""
    if name := call.value("--cluster-name"):  # `--name` is then of something in the cluster
        yield Name(NameKind.CLUSTER, name)
    elif name := call.value("--name", "-n") or next(iter(rest[1:2] if start > 1 else ()), None):
        yield Name(NameKind.CLUSTER, name, is_made=verb.startswith("create"))


def _copy(call: ToolCall, start: int) -> Effects:
    paths = call.operands[start:]
    if len(paths) != 2:
        yield Opaque()
    elif "://" in paths[1].text:
        yield from [Access(paths[0], Purpose.READ)] if "*" not in paths[0].text else []
    else:
        yield Write(paths[1], opaque=True)
        yield Unknown()
