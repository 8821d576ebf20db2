"""kube-scheduler's filters. Each judges a pod that is not in the counts: unbound, or taken out by a simulation."""
