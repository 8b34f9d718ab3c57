r"""The text says that a server runs on one device, but the command does not select it.

Example:
      ## Run on the NPU

      ```bash
      ovms --rest_port 8000 --source_model acme/chat \
    +   --target_device NPU \
        --model_repository_path .
      ```
"""

import re
from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.facts import Call
from runthrough.check.rules.registry import WARNING, Fault, system_rule
from runthrough.check.rules.wording import introductions, is_bold, is_hedged, sentences
from runthrough.check.world import World
from runthrough.pages.spans import Line
from runthrough.programs.messages import code

_DEVICE = re.compile(r"(?<![\w-])[id]?(CPU|GPU|NPU)s?\b")
_ON_DEVICE = re.compile(
    r"(?i)\b(?:on|for|to|using|with) (?:an? |the |your |Intel ){0,2}[id]?[CGN]PU"
    r"|[CGN]PU (?:target|deploy|device)"
)
_ASIDE = re.compile(r"(?i)for example|\bnote\b|alternativ")
_GIVES_DEVICES = ("--device", "--gpus", "--privileged")
_MAX_LABEL_WORDS = 6


@system_rule(WARNING)
def prose_device(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    serving = {server.invocation for server in world.servers}
    for call in world.invocations:
        if "device" not in call.program.roles or call.open_ended:
            continue
        if promised := _device_promised(analysis, call):
            yield from _compare(call, promised, serves=call in serving)


def _compare(call: Call, promised: Line, serves: bool) -> Iterator[Fault]:
    device = promised.text
    promise = f"line {promised.number} promises the {device}"
    if chosen := call.role_or_default("device"):
        actual = chosen.text.upper().replace("CUDA", "GPU")
        if chosen.known and device not in actual and actual != "AUTO":
            message = f"{promise}, but this runs on {code(chosen.text)}"
            yield Fault(chosen, message, promised, "choose the same device in both")
    elif call.role("source") and device not in call.program.server.picks_devices:
        fix = f"add `{call.flag_for('device')} {device}`"
        yield Fault(call, f"{promise}, which is never picked unless named", promised, fix)
    if serves and call.container and device != "CPU":
        docker = call.container.invocation
        if not docker.open_ended and docker.given.keys().isdisjoint(_GIVES_DEVICES):
            message = f"{promise}, but the container is given no device"
            yield Fault(docker, message, promised, "add `--device`")


def _device_promised(analysis: PageAnalysis, call: Call) -> Line | None:
    """Returns the device that the nearest words name, at their place, if they are firm about it."""
    near = introductions(analysis, call)
    labels = [] if any(_ASIDE.search(said.text) for said in near) else _labels(analysis, call)
    for said in [*near, *labels]:
        if "PU" not in said.text or not (devices := set(_DEVICE.findall(said.text))):
            continue
        is_label = said in labels or len(said.text.split()) <= _MAX_LABEL_WORDS
        claims = filter(
            None, map((_DEVICE if is_label else _ON_DEVICE).search, sentences(said.text))
        )
        is_firm = len(devices) == 1 and not all(map(is_hedged, claims))
        return Line.at(said.span, devices.pop()) if is_firm else None
    return None


def _labels(analysis: PageAnalysis, call: Call) -> list[Line]:
    """Returns the bold lines and the headings above a command, nearest first."""
    block = call.block
    bold = [
        prose.lines[0]
        for prose in reversed(analysis.page.prose)
        if prose.section is block.section and prose.line < block.line
        if prose.tabs == block.tabs[: len(prose.tabs)] and is_bold(prose.lines[0].text)
    ]
    # A page's title names its subject, and not each command's device, unless that is an NPU.
    sections = (each for each in block.section.lineage() if each.level > 1 or "NPU" in each.title)
    return bold + [Line.at(each.span, each.title) for each in sections]
