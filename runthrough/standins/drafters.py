"""Holding a stand-in for a server to the speculation method that the page teaches."""

import http.client

from runthrough.programs.description import Description
from runthrough.running import ports
from runthrough.running.results import Speculation
from runthrough.running.servers import Server
from runthrough.running.speculation import SpeculationWatch
from runthrough.standins.programs.api import DRAFTER_PATH


class DrafterWatch(SpeculationWatch):
    """A stand-in knows which drafter it was given. No token is drafted, so none is counted."""

    def read(self, server: Server, description: Description) -> Speculation | None:
        try:
            status, method = ports.get(server.port, DRAFTER_PATH)
        except (OSError, http.client.HTTPException):
            return None
        if status != http.client.OK:
            return None
        return Speculation(server.port, server.line, method or None, 0, 0, 0)

    def check_acceptance(self, reading: Speculation) -> None:
        pass

    def finish(self) -> None:
        pass
