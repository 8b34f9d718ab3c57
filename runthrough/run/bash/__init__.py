"""This package runs commands in a live bash."""
