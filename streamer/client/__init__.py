"""Reads and administers the topics from outside the roles, for the commands that operators run."""
