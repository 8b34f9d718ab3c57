"""These rules compare a page with its models' files. They run only with `--ask-hub`."""
