"""Windows blocks on Linux: Wine's cmd reads them, and Linux programs do their work.

This tests the shell's side of a page (quoting, continuation, variables, paths), not Windows.
"""
