"""Implements the command line: commands/ has a file for each command, and views/ formats the results."""
