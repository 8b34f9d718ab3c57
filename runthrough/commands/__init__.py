"""The module of each subcommand has `configure(parser)`, and `execute(args)` for the status."""
