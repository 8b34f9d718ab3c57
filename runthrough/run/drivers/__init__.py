"""Programs that run inside a route: one driver for each shell, and the watcher of requests."""
