"""Every route gets folders, variables and caches of its own, with the sandbox or without it.

Start reading at `isolate` in `start.py`, and at `Workspace` in `workspace.py`.
"""
