"""Probes, put between a page's commands to learn how each one ended.

A shell reports only the status of the last command, and its own ways to stop at an error (`set -e`,
the ERR trap) pass over whatever stands before `&&`. No word of a command is changed.
PowerShell has a parser of its own, so its probes are in drivers/probes.ps1.
"""
