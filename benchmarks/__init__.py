"""Measures quality, overhead and scale. docs/reference/benchmarks.md has the commands and the results."""
