"""What a model's small files say about it. Nothing here reaches the network."""
