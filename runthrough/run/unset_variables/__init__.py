"""A block is skipped if it needs a variable that only a block which did not run would have set.

With `OUT` unset, `rm -rf "$OUT/"*` names the root folder. Start reading at `guard.py`.
"""
