"""This package writes findings and the results of routes, for people and for CI systems.

`console.py`, `terminal.py` and `junit.py` import large libraries, so `check` imports each of them
only when its report needs it.
"""
