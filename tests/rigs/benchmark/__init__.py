"""The benchmark: `python -m tests.rigs.benchmark --help`. docs/performance.md has its method and its latest figures."""
