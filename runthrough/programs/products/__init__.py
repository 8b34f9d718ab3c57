"""A description for each product, and a module for each odd one.

`does = "NAME"` in a description stands for `run` in NAME.py, and `"NAME-VERB"` for its `VERB`.
"""
