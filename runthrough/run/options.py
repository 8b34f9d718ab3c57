"""How a run is to go, and who is told of its progress."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from runthrough.configuration import Configuration
from runthrough.errors import UsageError
from runthrough.plan.tutorials import Around
from runthrough.programs.catalog import Catalog, load_catalog
from runthrough.run.isolation.variables import GIT_LOCAL, ON_HOST_VARIABLE
from runthrough.run.results import BlockResult, RouteResult, Status
from runthrough.run.secrets.masking import Secrets
from runthrough.run.values import Values, read_values

DEFAULT_TIMEOUT_SECONDS = 900.0


def on_host_by_default() -> bool:
    return os.environ.get(ON_HOST_VARIABLE) == "true"


@dataclass(frozen=True, slots=True)
class Options:
    timeout: float = DEFAULT_TIMEOUT_SECONDS  # for each block
    until_line: int | None = None
    keep: bool = False
    shared_ports: Collection[int] = ()
    secrets: Secrets = field(default_factory=Secrets)
    # The opening lines of the shown outputs that are rewritten, rather than failed, on drift.
    updatable: Collection[int] = ()
    catalog: Catalog = field(default_factory=load_catalog)
    values: Values = field(default_factory=Values)
    from_line: int | None = None  # in the folder that an earlier run kept
    around: Around | None = None  # by default, what the page's front matter names
    keeps_varying: bool = False  # an update leaves the values that are marked as varying
    on_host: bool = field(default_factory=on_host_by_default)  # without the sandbox
    stand_ins: bool = False  # for the hub's models
    strict: bool = False  # a warning is a failure, and so is a block that the tester passes over
    has_own_network: bool = False  # so that no other route can take its ports

    def with_settings(
        self,
        settings: Configuration,
        placeholders: Sequence[str] = (),
        variables: Sequence[str] = (),
        secrets: Sequence[str] = (),
    ) -> "Options":
        """Adds a page's settings, and then the values of `--set`, `--env` and `--secret`."""
        values = read_values(
            [*settings.placeholders, *placeholders], [*settings.variables, *secrets, *variables]
        )
        for name in filter(GIT_LOCAL.match, values.variables):
            if values.variables[name] == os.environ.get(name):
                raise UsageError(f"{name} would lead the page's Git to your own repository")
        masked = Secrets(secrets, values.secret)
        return replace(self, catalog=settings.catalog, values=values, secrets=masked)


class Progress:
    """This one shows nothing. A report overrides the methods for what it shows."""

    def route_started(self, route: RouteResult) -> None:
        pass

    def waiting_for_port(self, port: int) -> None:
        pass

    def block_started(self, block: BlockResult) -> None:
        pass

    def block_running(self, latest_output: str) -> None:
        pass

    def block_finished(self, block: BlockResult) -> None:
        pass

    def route_finished(self, route: RouteResult) -> None:
        pass

    def routes_running(self, titles: list[str]) -> None:
        """With several jobs, this is called now and then while none of them ends."""

    def route_ran_unseen(self, route: RouteResult) -> None:
        """Shows a route that ran in another process."""
        self.route_started(route)
        for block in route.blocks:
            if block.status is not Status.NOT_RUN:
                self.block_finished(block)
        self.route_finished(route)

    def hold(self, folder: Path, ports: list[int]) -> None:
        """With `keep`, the folder stays for good, and the servers stay until this returns."""
