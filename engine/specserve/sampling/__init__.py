"""From logits to a token, for the target and its drafter alike."""
