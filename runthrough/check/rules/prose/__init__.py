"""These rules compare what the text says with what the commands do. All of them only warn."""
