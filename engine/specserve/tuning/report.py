"""A tuning's result, for the terminal and as JSON."""

from dataclasses import dataclass

from specserve.bench.tables import aligned
from specserve.files import Json
from specserve.tuning.candidates import NONE
from specserve.tuning.engines import Advice, command_line
from specserve.tuning.outcome import Outcome
from specserve.tuning.race import LEAST_GAIN

BAR_WIDTH = 48


@dataclass
class Report:
    outcomes: list[Outcome]
    best: Outcome
    command: str
    elsewhere: dict[str, Advice]

    def as_json(self) -> Json:
        others = {
            engine: {"flags": command_line(advice.flags), "notes": advice.notes}
            for engine, advice in self.elsewhere.items()
        }
        return {
            "format_version": 1,
            "best": _entry(self.best) | {"command": self.command, "other_engines": others},
            "candidates": list(map(_entry, self.outcomes)),
        }

    def as_text(self) -> str:
        parts = (self._table(), self._plot(), self._positions(), self._verdict(), self._flags())
        return "\n\n".join(filter(None, parts))

    def _table(self) -> str:
        rows = [["Method", "Speed-up", "95% interval", "Tokens/s", "Tokens/step", "Rounds"]]
        for each in self.outcomes:
            ratio = each.speed_up
            interval = "-" if each.name == NONE else f"{ratio.low:.2f} to {ratio.high:.2f}"
            speeds = f"{each.tokens_per_second:.1f}", f"{each.tokens_per_step:.2f}"
            rounds = f"{each.rounds}, then dropped: {each.dropped}" if each.dropped else each.rounds
            rows.append([each.name, f"{ratio.value:.2f}", interval, *speeds, str(rounds)])
        caution = (
            "\nA dropped method saw fewer of the requests, so its figures are for those alone."
        )
        return aligned(rows) + (caution if any(each.dropped for each in self.outcomes) else "")

    def _plot(self) -> str:
        longest = max(each.speed_up.value for each in self.outcomes)
        bars = (
            (each.name, "#" * round(BAR_WIDTH * each.speed_up.value / longest), each.speed_up.value)
            for each in self.outcomes
        )
        return aligned([(name, f"{bar} {value:.2f}x") for name, bar, value in bars])

    def _positions(self) -> str:
        drafting = [each for each in self.outcomes if each.by_position]
        if not drafting:
            return "No drafted token was accepted."
        depth = max(len(each.by_position) for each in drafting)
        rows = [["Accepted by position", *map(str, range(1, depth + 1))]]
        for each in drafting:
            shares = [f"{share:.0%}" for share in each.by_position]
            rows.append([each.name, *shares, *[""] * (depth - len(shares))])
        return aligned(rows)

    def _verdict(self) -> str:
        best, leader = self.best, self.outcomes[0]
        if best.name != NONE:
            said = f"Use {best.name}: {best.speed_up.value:.2f} times as fast as no drafter."
        else:
            said = "Nothing helps here: no method is clearly faster than no drafter."
            if leader.speed_up.value >= LEAST_GAIN:
                said += f" {leader.name} may be; to tell, raise --rounds and --time_limit."
        return f"{said} Serve it with:\n\n  {self.command}"

    def _flags(self) -> str:
        if not self.elsewhere:
            return ""
        lines = ["The nearest flags for other engines, which were not measured:"]
        for engine, advice in self.elsewhere.items():
            lines += ["", f"{engine}:"]
            lines += [f"  {note}" for note in advice.notes]
            if advice.flags:
                lines.append(f"  {command_line(advice.flags)}")
        return "\n".join(lines)


def _entry(outcome: Outcome) -> Json:
    return {
        "method": outcome.candidate.method,
        "draft": outcome.candidate.draft,
        "speed_up": outcome.speed_up.value,
        "interval": [outcome.speed_up.low, outcome.speed_up.high],
        "tokens_per_second": outcome.tokens_per_second,
        "tokens_per_step": outcome.tokens_per_step,
        "accepted_by_position": outcome.by_position,
        "rounds": outcome.rounds,
        "dropped": outcome.dropped,
    }
