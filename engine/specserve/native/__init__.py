"""The forward pass in C, and how it is built and loaded. Start reading at decoder.c."""
