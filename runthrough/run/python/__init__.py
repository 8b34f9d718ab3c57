"""This package runs Python blocks, in an environment that is thrown away."""
