"""Trains draft heads on text that the target writes itself."""
