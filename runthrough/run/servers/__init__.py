"""This package finds the servers that a page starts, and asks them how they are."""
