"""Rules about devices and precisions that the text names, and the commands contradict."""

import re
from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.facts import Call
from runthrough.check.rules.registry import Fault, system_rule
from runthrough.check.rules.statements import bold_label, is_hedged, said_of, sentences
from runthrough.check.world import World
from runthrough.pages.model import Line, Section
from runthrough.programs.arguments import UNKNOWN
from runthrough.programs.messages import code, listing

_DEVICE = re.compile(r"(?<![\w-])[id]?(CPU|GPU|NPU)s?\b")
_ON_DEVICE = re.compile(
    r"\b(?:on|for|to|using|with) (?:an? |the |your |Intel ){0,2}[id]?[CGN]PU"
    r"|[CGN]PU (?:target|deploy|device)",
    re.IGNORECASE,
)
_ASIDE = re.compile(r"for example|\bnote\b|alternativ", re.IGNORECASE)
_PRECISION = re.compile(r"(?<![\w/-])(?:int4|int8|fp16|fp32|bf16|nf4)(?![\w-])", re.IGNORECASE)
_ABOUT_WEIGHTS = re.compile(r"precision|quantiz|weights|format|convert")
_ABOUT_SOMETHING_ELSE = re.compile(r"cache|activation|original|\bfor\b|\bfrom\b", re.IGNORECASE)
_GIVE_DEVICES = ("--device", "--gpus", "--privileged")


@system_rule("prose")
def prose_device(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    r"""The text says that a server runs on one device, but the command does not select it.

    Example:
          ## Run on the NPU

          ```bash
          ovms --rest_port 8000 --source_model acme/chat \
        +   --target_device NPU \
            --model_repository_path .
          ```
    """
    serving = {server.invocation for server in world.servers}
    for invocation in world.invocations:
        if "device" not in invocation.description.roles or invocation.open_ended:
            continue
        if promise := _device_promised(analysis, invocation):
            yield from _compare_device(invocation, *promise, serves=invocation in serving)


def _compare_device(invocation: Call, line: int, device: str, serves: bool) -> Iterator[Fault]:
    promise = f"line {line} promises the {device}"
    docker = invocation.container.invocation if invocation.container else None
    if chosen := invocation.role_or_default("device"):
        actual = chosen.text.upper().replace("CUDA", "GPU")
        if chosen.known and device not in actual and actual != "AUTO":
            message = f"{promise}, but this runs on {code(chosen.text)}"
            yield Fault.at(chosen, message, line, "choose the same device in both")
    elif invocation.role("source") and device not in invocation.description.server.picks_devices:
        fix = f"add `{invocation.flag_for('device')} {device}`"
        yield Fault.at(invocation, f"{promise}, which is never picked unless named", line, fix)
    elif serves and docker and device != "CPU":
        has_device = docker.open_ended or any(flag in docker.given for flag in _GIVE_DEVICES)
        if not has_device:
            message = f"{promise}, but the container is given no device"
            yield Fault.at(docker, message, line, "add `--device`")


def _device_promised(analysis: PageAnalysis, invocation: Call) -> tuple[int, str] | None:
    """The nearest words that mention a device decide."""
    near = said_of(analysis, invocation)
    labels = []
    if not any(_ASIDE.search(said.text) for said in near):
        bold = bold_label(analysis, invocation.block, _DEVICE)
        # A page's title names its subject, not each command's device, unless that is an NPU.
        sections = invocation.block.section.lineage()
        titles = [Line(s.line, s.title) for s in sections if s.level > 1 or "NPU" in s.title]
        labels = [*filter(None, [bold]), *titles]
    for said in [*near, *labels]:
        if "PU" not in said.text or not (devices := set(_DEVICE.findall(said.text))):
            continue
        pattern = _DEVICE if said in labels or len(said.text.split()) <= 6 else _ON_DEVICE
        claims = filter(None, map(pattern.search, sentences(said.text)))
        is_firm = len(devices) == 1 and not all(map(is_hedged, claims))
        return (said.number, devices.pop()) if is_firm else None
    return None


@system_rule("prose")
def prose_precision(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """The text names one weight format, and the export uses another.

    Example:
          Both models are converted to INT4 precision.

          ```bash
        - optimum-cli export openvino --model acme/chat --weight-format int8 chat
        + optimum-cli export openvino --model acme/chat --weight-format int4 chat
          ```
    """
    within = _formats_by_section(world)
    for prose in analysis.page.prose if within else ():
        if prose.text[0] == "|" or not _PRECISION.search(prose.text):
            continue
        used = next(within[s] for s in prose.section.lineage() if s in within)[:100]
        formats = " ".join(line.text for line in used).lower()
        for sentence in sentences(prose.text):
            claims = list(_PRECISION.finditer(sentence))
            said = {claim[0].lower() for claim in claims}
            if not claims or UNKNOWN in formats or any(name in formats for name in said):
                continue
            is_relevant = _ABOUT_WEIGHTS.search(sentence) and not _ABOUT_SOMETHING_ELSE.search(
                sentence
            )
            if is_relevant and not any(map(is_hedged, claims)):
                line, actual = used[0].number, code(used[0].text.partition(" ")[0])
                message = f"this says {listing(sorted(said))}, but line {line} exports as {actual}"
                yield Fault.at(
                    prose.lines[0].span_of(claims[0][0]),
                    message,
                    line,
                    "name the same format in both",
                )


def _formats_by_section(world: World) -> dict[Section, list[Line]]:
    """Each export's format, followed by those of its draft and its cache."""
    within: dict[Section, list[Line]] = {}
    for invocation in world.invocations:
        if precision := invocation.role("precision"):
            related = (o for o in invocation.options if o.flag.endswith(("format", "precision")))
            text = " ".join([precision.text, *(value.text for o in related for value in o.values)])
            for section in invocation.block.section.lineage():
                within.setdefault(section, []).append(Line(precision.line, text))
    return within
