"""`specserve tune`: a sweep of every way to speculate for one model, and what to make of it."""
