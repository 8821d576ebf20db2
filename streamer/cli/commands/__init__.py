"""One file for each subcommand of `streamer`."""
