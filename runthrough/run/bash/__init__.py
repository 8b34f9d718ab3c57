"""Runs commands in a live bash."""
