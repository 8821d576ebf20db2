"""kube-scheduler's filters. Each evaluates a pod that is not in the counts: unbound, or taken out by a simulation."""
