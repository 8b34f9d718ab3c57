"""Asks the real world about a page: the model hub, and the programs that are installed."""
