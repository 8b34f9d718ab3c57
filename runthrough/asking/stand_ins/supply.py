"""The stand-ins of one route: each is built when a program first asks for it."""

import threading
from contextlib import suppress

from runthrough.asking.hub import Hub, HubModel
from runthrough.asking.stand_ins.building import StandIn, build
from runthrough.asking.stand_ins.wiring import Wiring
from runthrough.models.drafts import is_head, misfit
from runthrough.models.files import Missing, NotAsked


class Supply:
    def __init__(self, hub: Hub) -> None:
        self.named: list[str] = []  # The page's commands are known to name these models.
        self.served: dict[str, StandIn] = {}
        self.why_not_served = ""  # It explains the first request that was refused.
        self._hub = hub
        self._built: dict[tuple[str, str], StandIn] = {}  # A key is a name and a real commit.
        self._lock = threading.RLock()

    def serve(self, name: str, revision: str) -> StandIn:
        """Raises Missing for a model that does not exist, and NotAsked if it is out of reach."""
        with self._lock:
            built = (each for each in self._built.values() if each.real.name == name)
            stand_in = next((each for each in built if each.commit == revision), None)
            stand_in = stand_in or self._stand_in(
                self._hub.model(name, None if revision == "main" else revision)
            )
            self.served = self.served | {name: stand_in}  # Another thread reads the old one.
            return stand_in

    def note_lack(self, reason: str) -> None:
        self.why_not_served = self.why_not_served or reason

    def _stand_in(self, model: HubModel) -> StandIn:
        if (key := (model.name, model.commit)) not in self._built:
            self._built[key] = build(model, self._target_of(model) if is_head(model) else None)
        return self._built[key]

    def _target_of(self, head: HubModel) -> Wiring | None:
        """A head has no tokenizer, so it learns the sentence from a model that it fits."""
        for name in dict.fromkeys([*self.served, *self.named]):
            with suppress(Missing, NotAsked):
                model = self.served[name].real if name in self.served else self._hub.model(name)
                if model.config() and not is_head(model) and not misfit(model, head):
                    return self._stand_in(model).wiring
        return None
