"""These rules read single commands: their syntax, their flags and their variables."""
