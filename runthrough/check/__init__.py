"""Route -> World: what the commands would do, worked out without running them."""
