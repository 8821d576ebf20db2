"""The informer keeps a cluster's events topic equal to the cluster, and confirms that with heartbeats."""

from streamer.roles.informer.role import run_informer

__all__ = ["run_informer"]
