"""One cluster's state, with the counters and indexes that keep up with it event by event."""
