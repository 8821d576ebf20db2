"""streamer beside kubernetes-sigs/descheduler, each given the same policy files on the same real cluster."""
