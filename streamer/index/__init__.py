"""Keeps one cluster's state, with the counters and indexes that follow it event by event."""
