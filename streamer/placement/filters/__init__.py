"""Repeats kube-scheduler's filters. Each takes a pod that is not in the counts: unbound, or simulated away."""
