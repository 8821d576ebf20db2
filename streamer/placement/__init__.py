"""Predicts where kube-scheduler would put a pod, by its filters and scores, and whether it would start there."""
