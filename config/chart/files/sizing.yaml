# What each role needs. docs/performance.md has the measurements.
informer: {cpu: 100m, baseMiB: 55, bytesPerPod: 250}
evictor: {cpu: 20m, baseMiB: 55, bytesPerPod: 0}
processor: {cpu: 250m, baseMiB: 60, bytesPerPod: 1200}
standalone: {cpu: 200m, baseMiB: 70, bytesPerPod: 2500} # Both of those, and the log in memory.
