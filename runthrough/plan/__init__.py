"""Turns a Page into routes of steps.

`kinds.py` decides what each block is, `systems.py` who reads it, and `choices.py` which blocks are
alternatives. `routes.py` puts these together, so start reading there.
"""
