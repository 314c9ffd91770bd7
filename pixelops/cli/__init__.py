"""The `pixelops` command: one module for each subcommand."""
