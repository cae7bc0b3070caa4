"""Measurements of Reame. `python -m benchmarks.race --help` describes the race over HTTP."""
