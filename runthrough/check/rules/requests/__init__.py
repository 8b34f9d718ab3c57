"""These rules compare each request with the servers that are running when it is sent."""
