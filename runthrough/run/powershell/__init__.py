"""This package runs commands in a live PowerShell."""
