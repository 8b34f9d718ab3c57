"""The two ways in which a stand-in gives up."""

from runthrough.running.results import CannotRun as CannotRun

USAGE_ERROR = 2


class Refusal(Exception):
    """The real program would stop here too."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status
