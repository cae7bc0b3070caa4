"""Benchmarks that fail when a path has become slower. docs/engine-benchmarks.md explains them."""
