"""The fleet as `watch` and `history` see it: its public records, read from outside."""
