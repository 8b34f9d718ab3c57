"""Live shells. Each runs a small driver, which takes one job at a time from standard input."""
