"""Measures quality, overhead and scale. docs/benchmarks.md has the commands and the results."""
