"""These rules ask whether a server speculates, and whether it does so as the page says."""
