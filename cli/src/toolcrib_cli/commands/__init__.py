"""One module for each subcommand of `toolcrib`."""
