"""Lookup in a request's `prediction`, which is the client's own guess at the reply."""

import numpy as np

from specserve.drafters.base import Context, Draft
from specserve.drafters.ngram import find_suffix, likely_guesses, look_back
from specserve.drafters.plan import Plan

PREDICTION = "prediction"
# Drafts are longer than prompt lookup's, since the client expects most of this text to be copied.
PREDICTION_PLAN = Plan(tokens=15, depth=15, adaptive=True, lookup_depth=15)
LONGEST_MATCH = 32


def look_up_prediction(context: Context, prediction: list[int], plan: Plan, shortest: int) -> Draft:
    """Follows the longest match in the prediction, the prompt or the reply."""
    tokens, written = context.tokens, context.draw().position
    # The prompt's end goes first, so a reply that starts as predicted has a long match at once.
    lead = tokens[:-written][-LONGEST_MATCH:]
    source = lead + prediction
    predicted, ends = find_suffix(tokens, source, LONGEST_MATCH)
    ends = ends[ends > len(lead)]
    matched, following = look_back(tokens, LONGEST_MATCH, plan.lookup_tokens)
    if len(ends) and predicted >= matched:
        # Code repeats itself, so of equal matches take the nearest to the reply's own position.
        end = int(ends[np.abs(ends - len(lead) - written).argmin()])
        matched, following = predicted, source[end : end + plan.lookup_tokens]
    guesses = likely_guesses(context, following, matched, plan) if matched >= shortest else []
    return Draft.chain(guesses, PREDICTION)
