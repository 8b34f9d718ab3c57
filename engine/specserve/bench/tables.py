"""Results as plain text."""

from collections.abc import Sequence

from specserve.bench.measurement import Measurement, Spread


def aligned(rows: Sequence[Sequence[object]]) -> str:
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, map(str, row), widths)).rstrip() for row in rows)
    return "\n".join(lines)


def describe(found: Measurement) -> str:
    rows = [
        ("Requests", f"{found.requests}, {found.concurrency} at a time, in {found.seconds:.1f} s"),
        ("Tokens", f"{found.prompt_tokens} in, {found.output_tokens} out"),
        ("Throughput", f"{found.tokens_per_second:.1f} tokens a second"),
        ("Time to first token", _spread(found.first_token_ms)),
        ("Time per token", _spread(found.per_token_ms)),
    ]
    if found.other_tokens:
        reason = f"the server also wrote {found.other_tokens} tokens for other clients"
        return aligned([*rows, ("Speculation", f"unknown, since {reason}")])
    if (acceptance := found.acceptance) is None:
        return aligned([*rows, ("Speculation", "none reported")])
    rows += [
        ("Accepted", f"{acceptance.accepted} of {acceptance.drafted} drafted tokens"),
        ("Accepted by position", " ".join(f"{share:.0%}" for share in acceptance.by_position)),
    ]
    if len(sources := acceptance.accepted_by_source) > 1:
        rows.append(("Accepted by source", ", ".join(f"{s} {n}" for s, n in sources.items())))
    return aligned([*rows, ("Tokens per step", f"{acceptance.tokens_per_step:.2f}")])


def _spread(spread: Spread | None) -> str:
    return ", ".join(f"{name} {value:.1f} ms" for name, value in spread) if spread else "-"
