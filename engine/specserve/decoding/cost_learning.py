"""Learns the costs from the steps that the server takes anyway.

A machine's speed changes with whatever else runs on it, so one step's time says little. The ratio
of two consecutive steps' times cancels that speed, and a Kalman filter fits the costs to those
ratios. The worse they scatter, the less it learns, so a busy machine keeps its current costs.
"""

import math
from collections import deque
from dataclasses import replace
from statistics import median
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from specserve.decoding.costs import Costs

Vector = NDArray[np.float64]
# How far a machine may be from the first estimate, as standard deviations: in what one more token
# adds to a pass, and in attention's cost over its estimate.
TOKEN_DEVIATION, ATTENTION_DEVIATION = 0.15, 0.5
# Costs return to the first estimate over about this many steps, unless steps confirm them. So a
# size of draft that once seemed too dear is tried again.
MEMORY_STEPS = 4000
RECENT_STEPS = 31  # The window of both medians.
FIRST_ERROR, LEAST_ERROR = 0.3, 0.02  # In the logarithm of a ratio.
DEVIATION_PER_MEDIAN_ERROR = 1.5  # As in a normal distribution.
OUTLIER_DEVIATIONS = 3


class TimedStep(NamedTuple):
    """A step in which every request was past its prompt."""

    tokens: int  # In the target's pass.
    batch_size: int
    context: float
    target_seconds: float
    draft_passes: int
    draft_seconds: float


class CostLearner:
    def __init__(self, estimate: Costs) -> None:
        self._costs = self._estimate = estimate
        # The unknowns are `extra_tokens`, and then attention's cost over its estimate.
        self._values = self._prior = np.array([*estimate.extra_tokens, 1.0])
        deviations = [TOKEN_DEVIATION] * len(estimate.extra_tokens) + [ATTENTION_DEVIATION]
        self._covariance = self._prior_covariance = np.diag(np.square(deviations))
        # Each median starts with a few values, so that one disturbed step cannot set it.
        self._errors = deque([FIRST_ERROR] * 7, RECENT_STEPS)
        self._draft_passes = deque([estimate.draft_pass] * 3, RECENT_STEPS)
        self._previous: TimedStep | None = None

    def observe(self, step: TimedStep | None) -> Costs:
        """Returns the new costs. None stands for a step that read a prompt, and teaches nothing."""
        previous, self._previous = self._previous, step
        if not (previous and step):
            return self._costs
        self._fit(previous, step)
        self._forget()
        if step.draft_passes:
            unit_seconds = step.target_seconds / self._predict(step)
            self._draft_passes.append(step.draft_seconds / step.draft_passes / unit_seconds)
        *extra_tokens, attention = self._values.tolist()
        self._costs = replace(
            self._costs,
            extra_tokens=tuple(extra_tokens),
            attention=attention * self._estimate.attention,
            draft_pass=median(self._draft_passes),
        )
        return self._costs

    def _fit(self, before: TimedStep, after: TimedStep) -> None:
        """Runs the Kalman filter's update, on the logarithm of the two steps' ratio."""
        measured = after.target_seconds / before.target_seconds
        error = math.log(measured * self._predict(before) / self._predict(after))
        gradient = self._gradient(after) - self._gradient(before)
        noise = DEVIATION_PER_MEDIAN_ERROR * max(median(self._errors), LEAST_ERROR)
        spread = self._covariance @ gradient
        variance = gradient @ spread + noise**2
        # The rest of the error is put down to costs that are still uncertain.
        self._errors.append(abs(error) * noise / math.sqrt(variance))
        # An outlier counts as a noisier measurement: the larger it is, the less it teaches.
        variance = max(variance, (error / OUTLIER_DEVIATIONS) ** 2)
        self._values = np.maximum(self._values + spread * error / variance, 0)
        self._covariance = self._covariance - np.outer(spread, spread) / variance

    def _forget(self) -> None:
        share = 1 / MEMORY_STEPS
        self._values = self._values + share * (self._prior - self._values)
        self._covariance = self._covariance + share * (self._prior_covariance - self._covariance)

    def _predict(self, step: TimedStep) -> float:
        return self._costs.target_pass(step.tokens, step.batch_size, step.context)

    def _gradient(self, step: TimedStep) -> Vector:
        """Returns how the logarithm of the step's predicted time changes with each unknown."""
        counts = self._costs.extra_counts(step.tokens)
        attention = step.tokens * step.context * self._estimate.attention
        return np.divide([*counts, attention], self._predict(step), dtype=np.float64)
