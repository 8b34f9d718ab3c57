"""These rules compare where one step makes a file with where a later step looks for it."""
