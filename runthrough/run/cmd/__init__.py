"""This package runs commands in a live cmd.exe, on Windows or under Wine."""
