"""Holds one module for each subcommand of `streamer`."""
