"""Repeats kube-scheduler's default scores. Each gives a pod's feasible nodes 0 to 100 points, before weighting."""
