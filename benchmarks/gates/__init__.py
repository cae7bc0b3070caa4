"""Benchmarks that fail when a path has become slower. docs/benchmarks.md explains them."""
