"""Everything that speaks Kubernetes: the client, list-watch, Leases, evictions, slimming and dumps."""
