"""A run covers many routes. These modules choose them, and give each its turn."""
