"""`streamer explain` against the real kube-scheduler, on random clusters."""
