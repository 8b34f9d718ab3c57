"""Reads a program's flags from its source or its help text. Nothing is imported or run."""
