"""Connects the core to Kafka and Kubernetes as long-running roles: informer, processor, evictor and export."""
