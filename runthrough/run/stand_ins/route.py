"""Leads one route's programs to the stand-in hub, and tells which failures are the page's."""

import importlib.util
import os
from collections.abc import Mapping
from contextlib import ExitStack, suppress

from runthrough.asking.hub import Hub
from runthrough.check.world import World
from runthrough.errors import UsageError
from runthrough.models.drafts import is_head, misfit
from runthrough.models.files import NotAsked
from runthrough.pages.model import Line
from runthrough.plan.routes import Route
from runthrough.run.isolation.workspace import Workspace
from runthrough.run.results import CannotRun, Failure, RouteResult
from runthrough.run.stand_ins.answers import judges_answer
from runthrough.run.stand_ins.lacks import real_head, what_is_missing
from runthrough.run.stand_ins.overrides import Overrides
from runthrough.run.terminal import Terminal
from runthrough.run.traffic.log import Request

# A client waits while its model is built.
_SETTINGS = {"HF_HUB_ETAG_TIMEOUT": "600", "HF_HUB_DOWNLOAD_TIMEOUT": "600"}


def require_extra(option: str = "--stand-ins") -> None:
    if not all(map(importlib.util.find_spec, ("gguf", "numpy", "safetensors"))):
        raise UsageError(
            f"{option} needs the extra `stand-ins`. To get it: pip install gguf numpy safetensors"
        )


class StandIns:
    """Its hub serves until `stack` closes."""

    def __init__(
        self,
        workspace: Workspace,
        route: Route,
        result: RouteResult,
        given_variables: Mapping[str, str],
        stack: ExitStack,
    ) -> None:
        # These need the extra, which the plain tester lacks.
        from runthrough.asking.stand_ins.server import StandInHub
        from runthrough.asking.stand_ins.supply import Supply

        self._route, self._result = route, result
        self._supply = Supply(Hub({**os.environ, **given_variables}))
        self._fetched_at: dict[str, int] = {}  # the line, by model
        self._hub = StandInHub(self._supply, stack)
        environment = workspace.environment
        for name in ("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE", "MODEL_ENDPOINT"):
            environment.pop(name, None)
        environment |= _SETTINGS | {"HF_ENDPOINT": self._hub.url()}
        if any(name.lower() in ("http_proxy", "all_proxy") for name in environment):
            direct = environment.get("no_proxy") or environment.get("NO_PROXY") or "localhost"
            environment |= dict.fromkeys(("no_proxy", "NO_PROXY"), f"{direct},127.0.0.1")
        workspace.container_variables = self._container_variables
        stack.callback(self._report)

    @property
    def are_used(self) -> bool:
        return bool(self._supply.served)

    def begin_page(self, world: World) -> None:
        self._world = world
        self._overrides = Overrides(world.invocations, self._hub.url())
        self._supply.named += [model.name for model in world.named_models]

    def override(self, line: Line) -> Line:
        changed, made = self._overrides.apply(line)
        self._result.overrides += made
        return changed

    def check_supply(self, line: int) -> None:
        """Raises if a model was out of reach, or if a draft would not fit at its real size."""
        if reason := self._supply.why_not_served:
            raise CannotRun(f"line {line}: {reason}")
        served = self._supply.served
        self._fetched_at = dict.fromkeys(served, line) | self._fetched_at
        for each in self._world.deployments:
            if each.drafter and {each.target.name, each.drafter.name} <= served.keys():
                self._check_fit([each.target.name], each.drafter.name, each.call.line)

    def check_heads(self) -> None:
        """A script may pair a head with any model that the route has fetched."""
        heads = [name for name, each in self._supply.served.items() if is_head(each.real)]
        if others := [name for name in self._supply.served if name not in heads]:
            for head in heads:
                self._check_fit(others, head, self._fetched_at.get(head, 1))

    def check_blame(self, failure: Failure, requests: list[Request], terminal: Terminal) -> None:
        """Raises the failure's real cause, if that is a misfit or is not on the page."""
        self.check_supply(failure.line)
        self.check_heads()
        if failure.rule not in ("command-failed", "server-exited"):
            return
        said = f"{failure.message}\n{failure.output}"
        reason = what_is_missing(failure.command, said, self._route.shell, self._world.catalog)
        if not reason and self.are_used:
            last_line = failure.line + failure.command.count("\n")
            calls = (each for each in self._world.invocations if each.line <= last_line)
            is_command = failure.rule == "command-failed"
            if head := real_head(calls, terminal):
                reason = f"the head {head} is not from the hub, so it cannot fit a stand-in"
            elif is_command and judges_answer(failure.command, said, requests):
                reason = "it fails on a stand-in's answer, and a real model's may pass"
        if reason:
            raise CannotRun(f"line {failure.line}: {reason}") from failure

    def _check_fit(self, targets: list[str], draft: str, line: int) -> None:
        """Shrinking gives every model the same sizes, so the real ones are compared."""
        served = self._supply.served
        with suppress(NotAsked):
            faults = [misfit(served[target].real, served[draft].real) for target in targets]
            if all(faults):
                message = f"{draft} does not fit {targets[0]}: {faults[0]}"
                raise Failure("speculation", line, message)

    def _container_variables(self, host: str, interface: str) -> dict[str, str]:
        return _SETTINGS | {"HF_ENDPOINT": self._hub.url(host, interface)}

    def _report(self) -> None:
        self._result.stand_ins = sorted(self._supply.served)
