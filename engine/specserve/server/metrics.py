"""The engine's counters for Prometheus, under vLLM's names where it has them."""

from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from specserve.decoding.engine import Engine
from specserve.drafters.plan import Plan
from specserve.drafters.prediction import PREDICTION


class EngineCollector(Collector):
    def __init__(self, engine: Engine, default_plan: Plan) -> None:
        self._engine = engine
        self._default_plan = default_plan

    def collect(self) -> Iterator[Metric]:
        totals, scheduler, drafter = (
            self._engine.totals,
            self._engine.scheduler,
            self._engine.drafter,
        )
        accepted_at = dict(totals.accepted_at) or {0: 0}  # A copy: the engine keeps counting.
        accepted = sum(accepted_at.values())

        info = GaugeMetricFamily("specserve:drafter_info", "The drafter.", labels=["method"])
        info.add_metric([self._engine.method], 1)
        yield info
        tokens = self._default_plan.tokens
        yield GaugeMetricFamily("specserve:default_draft_tokens", "Most drafted in a step.", tokens)
        for name, meaning, value in (
            ("vllm:spec_decode_num_drafts", "Drafts verified.", totals.drafts),
            ("vllm:spec_decode_num_draft_tokens", "Tokens drafted.", totals.drafted_tokens),
            ("vllm:spec_decode_num_accepted_tokens", "Drafted tokens accepted.", accepted),
            ("vllm:prompt_tokens", "Prompt tokens.", totals.prompt_tokens),
            ("vllm:prefix_cache_hits", "Prompt tokens reused.", totals.reused_tokens),
            ("vllm:generation_tokens", "Tokens written.", totals.generated_tokens),
            ("vllm:num_preemptions", "Replies set aside for memory.", scheduler.preemptions),
            ("specserve:decode_steps", "Steps after each reply's first token.", totals.steps),
            ("specserve:draft_seconds", "Time spent on drafting.", totals.draft_seconds),
        ):
            yield CounterMetricFamily(name, meaning, value)
        by_position = CounterMetricFamily(
            "vllm:spec_decode_num_accepted_tokens_per_pos",
            "Drafts accepted at each position.",
            labels=["position"],
        )
        for position, count in sorted(accepted_at.items()):
            by_position.add_metric([str(position)], count)
        yield by_position
        for verb, counts in (("drafted", totals.drafted_by), ("accepted", totals.accepted_by)):
            by_source = CounterMetricFamily(
                f"specserve:{verb}_tokens", f"Tokens {verb}, by their source.", labels=["source"]
            )
            for source in (*(drafter.method.split("+") if drafter else ()), PREDICTION):
                by_source.add_metric([source], counts[source])
            yield by_source
        usage = scheduler.slots_in_use / scheduler.budget
        yield GaugeMetricFamily("vllm:kv_cache_usage_perc", "Cache in use, from 0 to 1.", usage)
        yield GaugeMetricFamily("vllm:num_requests_running", "Running.", len(scheduler.running))
        yield GaugeMetricFamily("vllm:num_requests_waiting", "Waiting.", len(scheduler.waiting))
