"""Which pod to move where, or why none. `check` and the stream plan alike."""
