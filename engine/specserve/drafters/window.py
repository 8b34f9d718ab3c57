"""Decides how much of a long text a drafter reads.

Reading a whole long prompt would cost a drafter more than a short reply gains. So it starts with
the text's end. As the reply grows, drafting saves time, and part of that goes into reading more.
"""

FIRST_TOKENS = 512
TOKENS_PER_WRITTEN = 16  # Reading these takes a fast draft about as long as it saves on one token.
WIDENING = 4  # A wider window is read from its start, so it widens seldom and by much.


def window_start(start: int, read_to: int, end: int, written: int, context: int) -> int:
    """Returns where the window should now start, in a text of `end` tokens.

    The drafter has read from `start` up to `read_to`, and can hold `context` tokens. Of the text,
    `written` tokens are the reply.
    """
    widest = context // 2  # The other half is room for the reply to go on.
    affordable = min(FIRST_TOKENS + TOKENS_PER_WRITTEN * written, widest)
    # Skipping loses guesses, so it has to save at least half of the reading.
    most_to_read, width = 2 * affordable, end - start
    is_too_long = end - read_to > most_to_read or width > context
    is_cut_short = width < min(FIRST_TOKENS, widest)  # A prefix hit kept only part of a window.
    can_widen = affordable >= min(WIDENING * width, end)
    if not (is_too_long or is_cut_short or can_widen):
        return start
    return end - affordable if end > most_to_read else 0
