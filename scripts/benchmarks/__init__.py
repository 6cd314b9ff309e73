"""What scripts/benchmark.py runs. docs/performance.md gives the method and the figures."""
