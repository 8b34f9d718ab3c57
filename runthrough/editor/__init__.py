"""The language server: `check`, on the text in an editor."""
