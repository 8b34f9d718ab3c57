"""What the everyday tools do: the files that they read, and the names that they make and use."""

import re
from collections.abc import Callable
from itertools import pairwise

from runthrough.programs.arguments import UNKNOWN, Argument, to_integer
from runthrough.programs.clouds import cloud
from runthrough.programs.compose import compose
from runthrough.programs.declared import (
    build_arguments,
    chart_values,
    cluster_objects,
    extras,
    package_scripts,
)
from runthrough.programs.downloads import web_page_refusal
from runthrough.programs.effects import (
    Access,
    Certainty,
    Effects,
    Listen,
    Name,
    NameKind,
    Opaque,
    Purpose,
    Refuse,
    Unknown,
    Write,
)
from runthrough.programs.messages import code
from runthrough.programs.tool_calls import ToolCall, Workspace, tools
from runthrough.spelling import near_miss_in_letters

_READS_MANIFESTS = ("apply", "create", "delete", "replace", "diff")
_USES_RELEASE = ("uninstall", "delete", "del", "status", "rollback", "test", "history", "upgrade")
_LONGEST_RELEASE = 53
_MAKE_RULE = re.compile(r"^([^\s#:=][^#:=\n]*?)\s*::?(?![:=])", re.MULTILINE)
_INCLUDES = re.compile(r"^\s*[-s]?include\s|\$\(eval|^\.DEFAULT\s*:", re.MULTILINE)


def run_tool(name: str, words: list[Argument], workspace: Workspace) -> Effects:
    call = ToolCall.of(tools()[name], words)
    subcommands = call.tool.subcommands
    if subcommands and call.operands and call.verb not in subcommands:
        yield from _unknown_subcommand(call)
    else:
        yield from _BEHAVIOURS.get(call.tool.name, _builder)(call, workspace)


def tool_meant(words: list[Argument]) -> str | None:
    """The tool that the first word is a slip of, if the second is one of its subcommands."""
    meant = near_miss_in_letters(words[0].text, tools())
    is_other = meant and meant != words[0].text and len(words) > 1
    return meant if meant and is_other and words[1].text in tools()[meant].subcommands else None


def _unknown_subcommand(call: ToolCall) -> Effects:
    """Plugins and aliases add subcommands, so only a slip is at fault. npm forgives even those."""
    verb, known = call.operands[0], call.tool.subcommands
    longer = [name for name in known if name.startswith(verb.text) and len(verb.text) > 2]
    slip = near_miss_in_letters(verb.text, known)
    meant = slip or (longer[0] if len(longer) == 1 else None)
    if meant and verb is call.words[1] and call.tool.name != "npm":
        message, fix = f"{call.words[0].text} has no command {code(verb.text)}", f"write `{meant}`"
        certainty = Certainty.SURE if slip else Certainty.LIKELY
        yield Refuse("misspelt-program", verb, message, fix, certainty=certainty)
    else:
        yield Opaque()


def _reads(call: ToolCall, purpose: Purpose = Purpose.READ) -> Effects:
    for path in call.values(*call.tool.reads):
        if (refusal := web_page_refusal(path)) and not call.has("-k", "--kustomize"):
            yield refusal
        elif path.text != "-" and "," not in path.text and "github.com/" not in path.text[:11]:
            yield Access(path, purpose)


def _needs_values(call: ToolCall, *flags: str) -> Effects:
    for flag, value in call.options:
        if value is None and flag.text in flags:
            message = f"{code(flag.text)} takes a value, but none follows"
            yield Refuse("missing-value", flag, message, "give it one, or remove it")


def _builder(call: ToolCall, workspace: Workspace) -> Effects:
    """Its subcommand and the files that it reads are checked. What it makes is not followed."""
    yield from _reads(call)
    yield Opaque(is_checked=call.verb not in call.tool.runs)


def _pip(call: ToolCall, workspace: Workspace) -> Effects:
    yield from _reads(call, Purpose.RUN)
    yield from extras(call, workspace)
    for apart in (each for each in call.operands if re.fullmatch(r"\[[\w,-]+\]", each.text)):
        if apart.word.raw[0] in "'\"":  # without quotes, it is a synopsis
            message = f"{code(apart.text)} stands apart from its package"
            yield Refuse("stray-argument", apart, message, "remove the space before it")
    for project in call.values("-e", "--editable"):
        if "/" in project.text and not re.search("[:+@]", project.text):
            yield Access(project.with_text(project.text.partition("[")[0]), Purpose.READ)


def _pytest(call: ToolCall, workspace: Workspace) -> Effects:
    paths = (each.with_text(each.text.partition("::")[0]) for each in call.operands)
    yield from (Access(path, Purpose.RUN) for path in paths if re.search(r"/|\.py$", path.text))
    yield from _reads(call)


def _editor(call: ToolCall, workspace: Workspace) -> Effects:
    """The reader makes the file, or changes it in ways that the page does not show."""
    yield from (Write(path, is_file=True, opaque=True) for path in call.operands)


def _uv(call: ToolCall, workspace: Workspace) -> Effects:
    if call.verb in ("venv", "sync", "add"):
        named = call.operands[1:2] if call.verb == "venv" else []
        yield Write(named[0] if named else call.words[0].with_text(".venv"), opaque=True)
    yield from _pip(call, workspace)


def _conda(call: ToolCall, workspace: Workspace) -> Effects:
    name = call.value("-n", "--name")
    if call.verb == "create" or call.starts("env", "create"):
        yield Name(NameKind.ENVIRONMENT, name or call.words[0].with_text(UNKNOWN), is_made=True)
    elif call.verb == "activate":
        named = (
            each for each in call.operands[1:2] if each.text != "base" and "/" not in each.text
        )
        yield from (Name(NameKind.ENVIRONMENT, each) for each in named)
    if call.verb == "env":
        yield from _reads(call)


def _git(call: ToolCall, workspace: Workspace) -> Effects:
    moves = call.verb in ("checkout", "switch", "reset") and len(call.operands) > 1
    if moves and call.operands[1].text not in ("main", "master"):
        yield Unknown(is_replaced=True)
    elif call.verb in ("pull", "submodule", "lfs", "apply", "am", "clone", "merge", "worktree"):
        yield Unknown()


def _docker(call: ToolCall, workspace: Workspace) -> Effects:
    if call.verb in ("buildx", "image") and len(call.operands) > 1:
        del call.operands[0]
    if (
        len(call.operands) > 2
        and call.verb == "create"
        and call.operands[1].text in ("volume", "network")
    ):
        kind = call.operands[1]
        message = f"{code(kind.text)} is taken as the name of an image"
        yield Refuse("misspelt-program", kind, message, f"write `{kind.text} create`")
    elif call.verb == "compose":
        yield from compose(call, workspace)
    elif call.verb == "build":
        yield from _build(call)
        yield from build_arguments(call, workspace)
    elif call.verb in ("tag", "commit", "pull"):
        yield from (
            Name(NameKind.IMAGE, each) for each in call.operands[1:-1] if call.verb == "tag"
        )
        yield Name(NameKind.IMAGE, call.operands[-1], is_made=True, is_fetched=call.verb == "pull")
    elif call.verb in ("push", "save", "rmi"):
        yield from (Name(NameKind.IMAGE, each) for each in call.operands[1:2])
    elif call.starts("network", "create"):
        yield Name(NameKind.NETWORK, call.operands[-1], is_made=True)
    elif call.verb in ("cp", "create"):
        yield Unknown()
    elif call.verb in ("run", "exec", "stack", "service", "model"):
        yield Opaque()  # a flag of Docker's own stands first, or it is another kind of job


def _build(call: ToolCall) -> Effects:
    yield from (Name(NameKind.IMAGE, tag, is_made=True) for tag in call.values("-t", "--tag"))
    if len(call.operands) == 1 and call.words[0].text == "docker" and not call.has("--help"):
        message, fix = "this build names no folder to build from", "add one, such as `.`"
        if all(word.known for word in call.words) and call.options:
            yield Refuse("incomplete-command", call.words[-1], message, fix)
    elif len(call.operands) == 2 and not re.search("[:@]|^-$", call.operands[1].text):
        # Podman also seeks the file in the folder that it builds.
        is_here = call.words[0].text == "docker" or call.operands[1].text == "."
        yield from _reads(call) if is_here else ()
        yield Access(call.operands[1], Purpose.READ)
    if call.has("-o", "--output"):
        yield Unknown()


def _helm(call: ToolCall, workspace: Workspace) -> Effects:
    rest, namespace = call.operands[1:], call.value("-n", "--namespace")
    installs = call.verb == "install" or (call.verb == "upgrade" and call.has("-i", "--install"))
    yield from _needs_values(call, "-n", "--namespace", "-f", "--values", "--set")
    yield from _reads(call)
    if namespace:
        yield Name(NameKind.NAMESPACE, namespace, is_made=call.has("--create-namespace"))
    if call.starts("repo", "add"):
        yield from (Name(NameKind.CHART_REPOSITORY, each, is_made=True) for each in rest[1:2])
    elif call.verb in ("pull", "fetch", "create", "package"):
        yield Unknown()
    elif installs and len(rest) == 1 and not call.has("-g", "--generate-name", "--name"):
        if all(word.known and word.text != "..." for word in call.words) and "/" in rest[0].text:
            message = f"`helm {call.verb}` needs a release's name before the chart"
            yield Refuse("incomplete-command", rest[0], message, "name the release")
    elif rest and (installs or call.verb in _USES_RELEASE):
        yield Name(NameKind.RELEASE, rest[0], is_made=installs)
        if installs and len(rest[0].text) > _LONGEST_RELEASE and "/" not in rest[0].text:
            message = f"a release's name may have {_LONGEST_RELEASE} characters at most"
            yield Refuse("wrong-value", rest[0], message, "shorten it")
        for chart in rest[1:2] if call.verb in ("install", "upgrade") else ():
            yield from chart_values(call, chart, workspace)
            if chart.text.startswith((".", "charts/")):
                yield Access(chart, Purpose.READ)
            elif chart.text.count("/") == 1:
                yield Name(NameKind.CHART_REPOSITORY, chart.with_text(chart.text.partition("/")[0]))


def _kubectl(call: ToolCall, workspace: Workspace) -> Effects:
    yield from _needs_values(call, "-n", "--namespace", "-l", "--selector", "-o", "--output")
    yield from cluster_objects(call, workspace)
    if call.verb in _READS_MANIFESTS:
        yield from _needs_values(call, "-f", "--filename")
        yield from _reads(call)
    if call.starts("create", "namespace") or call.starts("create", "ns"):
        yield from (Name(NameKind.NAMESPACE, each, is_made=True) for each in call.operands[2:3])
    elif namespace := call.value("-n", "--namespace"):
        yield Name(NameKind.NAMESPACE, namespace)
    if call.verb in ("port-forward", "proxy"):
        pairs = [re.fullmatch(r"(\d+)(?::\S+)?", each.text) for each in call.operands[2:]]
        ports = tuple(to_integer(pair[1]) or 0 for pair in pairs if pair)
        yield Listen(ports if ports and all(pairs) else None)
    elif call.verb == "cp":
        yield Unknown()


def _make(call: ToolCall, workspace: Workspace) -> Effects:
    """Its recipes may do anything. Only that its targets exist is checked."""
    folder, file = call.value("-C", "--directory"), call.value("-f", "--file")
    path = (f"{folder.text}/" if folder else "") + (file.text if file else "Makefile")
    text = "\n".join(workspace.sources_of(path))
    is_whole, is_checked = not _INCLUDES.search(text), bool(text)
    targets = [
        name for names in _MAKE_RULE.findall(text.replace("\\\n", " ")) for name in names.split()
    ]
    patterns = [re.sub(r"%|\\\$\\[({].*\\[)}]", ".*", re.escape(name)) for name in targets]
    for before, goal in pairwise(call.words if text else ()):
        is_goal = goal in call.operands and re.fullmatch(r"[a-z][\w-]*", goal.text)
        if not is_goal or before.text.startswith("-"):
            continue
        if any(re.fullmatch(pattern, goal.text) for pattern in patterns):
            continue
        is_checked &= is_whole  # an included file may have the target
        if is_whole:
            meant = near_miss_in_letters(goal.text, targets)
            message = f"{code(path)} has no target {code(goal.text)}"
            # Without a near miss, the text may have sent the reader to another folder.
            certainty = Certainty.SURE if meant else Certainty.LIKELY
            fix = f"write {code(meant)}" if meant else ""
            yield Refuse("unknown-name", goal, message, fix, certainty=certainty)
    yield Opaque(is_checked)


_BEHAVIOURS: dict[str, Callable[[ToolCall, Workspace], Effects]] = {
    "pip": _pip,
    "uv": _uv,
    "conda": _conda,
    "git": _git,
    "docker": _docker,
    "helm": _helm,
    "kubectl": _kubectl,
    "make": _make,
    "npm": package_scripts,
    "pytest": _pytest,
    "vi": _editor,
    "gcloud": cloud,
    "apt-get": lambda *_: iter(()),
}
