"""Benchmarks. Run one with `scripts/dev bench.NAME`."""
