"""The benchmark: `python -m tests.benchmark --help`. docs/performance.md has its method and its latest figures."""
