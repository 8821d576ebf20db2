"""Talks to Kubernetes: it lists and watches, holds Leases and evicts, and it slims objects and reads dumps."""
