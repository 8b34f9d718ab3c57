"""Each API has a translator from its body to a `Task`, and a reply in its own shape."""
