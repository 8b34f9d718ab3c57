"""The language server runs `check` on the text in an editor."""
