"""Decides which pod to move where, or why none can move. `check` and the stream plan alike."""
