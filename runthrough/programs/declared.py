"""Names that a command gives to a file of the repository, which must declare them."""

import re
from collections.abc import Iterable

from runthrough.programs.arguments import Argument
from runthrough.programs.effects import Certainty, Effects, Name, NameKind, Opaque, Refuse
from runthrough.programs.messages import code
from runthrough.programs.tool_calls import ToolCall, Workspace
from runthrough.spelling import near_miss

_PACKAGE_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_WITH_EXTRAS = re.compile(r"([\w./-]+)\[([\w, .-]+)\]")
_DOCKERS_ARGUMENT = re.compile(r"(?i)\w+_proxy|BUILDKIT_\w+|(?:TARGET|BUILD)(?:PLATFORM|OS|ARCH)")
_KINDS = {"svc": "service", "deploy": "deployment", "cm": "configmap", "sts": "statefulset"}
_NAMES_OBJECT = ("get", "describe", "delete", "label", "annotate", "edit", "patch", "wait", "logs")
_KIND = re.compile(r"""^kind: *["']?(\w+)""", re.MULTILINE)
_NAME = re.compile(r"""^metadata:\s*\n(?: .*\n)*? {1,4}name: *["']?([^\s"']+)""", re.MULTILINE)


def _undeclared(at: Argument, name: str, lacks: str, known: Iterable[str]) -> Refuse:
    meant = near_miss(name, known)
    message, fix = f"{lacks} {code(name)}", f"write {code(meant)}" if meant else ""
    return Refuse("unknown-name", at.word.span_of(name), message, fix, certainty=Certainty.LIKELY)


def extras(call: ToolCall, workspace: Workspace) -> Effects:
    """pip only warns of an extra that the package lacks, and installs none of it."""
    for wanted in (*call.operands, *call.values("-e", "--editable")):
        if not (found := _WITH_EXTRAS.fullmatch(wanted.text)):
            continue
        folder = found[1] if found[1][0] == "." or "/" in found[1] else None
        paths = (f"{folder or '.'}/{name}" for name in _PACKAGE_FILES)
        text = "\n".join(text for path in paths for text in workspace.sources_of(path))
        text = text.lower().replace("_", "-")
        own = re.escape(found[1].lower().replace("_", "-"))
        if not (text and (folder or re.search(rf"""\bname *= *["']{own}["']""", text))):
            continue
        declared = re.findall(r"""([\w-]+)["']?\]? *[=:]""", text)
        for name in found[2].replace(",", " ").split():
            plain = name.lower().replace("_", "-")
            if plain not in declared and f'"{plain}"' not in text and f"'{plain}'" not in text:
                yield _undeclared(wanted, name, "the package has no extra", declared)


def package_scripts(call: ToolCall, workspace: Workspace) -> Effects:
    """`npm run NAME` needs that script in `package.json`."""
    texts = [] if call.options else workspace.sources_of("package.json")
    is_script = call.verb in ("run", "run-script") and len(call.operands) > 1 and bool(texts)
    if is_script and (name := call.operands[1]).known:
        declared = re.findall(r'"([^"]+)"\s*:', "\n".join(texts))
        if name.text not in declared:
            yield _undeclared(name, name.text, "`package.json` has no script", declared)
    yield Opaque(is_checked=is_script or call.verb not in call.tool.runs)


def build_arguments(call: ToolCall, workspace: Workspace) -> Effects:
    """One that no `ARG` declares is dropped. Podman also seeks the file in the folder built."""
    file, folder = call.value("-f", "--file"), call.operands[-1].text
    names = [file.text] if file else ["Dockerfile", "Containerfile"]
    paths = [*(names if file else ()), *(f"{folder}/{name}" for name in names)]
    text = "\n".join(text for path in paths for text in workspace.sources_of(path))
    for argument in call.values("--build-arg") if text else ():
        name, words = argument.text.partition("=")[0], re.findall(r"\w+", text)
        if (
            re.fullmatch(r"[\w-]+", name)
            and name not in words
            and not _DOCKERS_ARGUMENT.fullmatch(name)
        ):
            yield _undeclared(argument, name, "the image's build file has no argument", words)
    for stage in call.values("--target") if text else ():
        stages = re.findall(r"(?im)^FROM .* AS +(\S+)", text)
        if stage.known and stage.text.lower() not in map(str.lower, stages):
            yield _undeclared(stage, stage.text, "the image's build file has no stage", stages)


def chart_values(call: ToolCall, chart: Argument, workspace: Workspace) -> Effects:
    """Helm ignores a value that no template reads. Below its first key, a value may be any map."""
    settings = [*call.values("--set", "--set-string")]
    text = workspace.text_of_folder(chart.text, "Chart.yaml") if settings else ""
    words = dict.fromkeys(re.findall(r"[\w-]+", text))
    for setting in settings if text else ():
        for path in re.findall(r"(?:^|,)([A-Za-z][\w.-]*)(?=[=\[])", setting.text):
            first, *rest = path.split(".")
            is_own = "dependencies" not in words
            if first not in words and first != "global" and (is_own or near_miss(first, words)):
                yield _undeclared(setting, first, "the chart has no value", words)
            for key in rest if first in words and is_own else ():
                if key not in words and len(key) > 5 and near_miss(key, words):
                    yield _undeclared(setting, key, "the chart has no value", words)


def cluster_objects(call: ToolCall, workspace: Workspace) -> Effects:
    """What a manifest makes, and what a later command asks for, each as `kind/name`."""
    for file in call.values("-f", "--filename") if call.verb in ("apply", "create") else ():
        piped = workspace.text_of("-") if file.text == "-" else None
        texts = (
            ["\n".join(line.text for line in piped)] if piped else workspace.sources_of(file.text)
        )
        for document in re.split(r"(?m)^---", "".join(texts[:1])):
            if (kind := _KIND.search(document)) and (name := _NAME.search(document)):
                made = file.with_text(f"{_kind_of(kind[1])}/{name[1]}")
                yield Name(NameKind.OBJECT, made, is_made=True)
    if call.verb in (*_NAMES_OBJECT, "port-forward") and len(call.operands) > 1:
        named = call.operands[1:2] if "/" in call.operands[1].text else call.operands[1:3]
        kind_asked, _, name_asked = "/".join(each.text for each in named).partition("/")
        if re.fullmatch(r"[a-z][a-z\d.-]+", name_asked):
            yield Name(NameKind.OBJECT, named[-1].with_text(f"{_kind_of(kind_asked)}/{name_asked}"))


def _kind_of(written: str) -> str:
    kind = written.lower().partition(".")[0]
    return _KINDS.get(kind, kind).removesuffix("s")
