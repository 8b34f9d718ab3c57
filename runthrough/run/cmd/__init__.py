"""Runs commands in a live cmd.exe."""
