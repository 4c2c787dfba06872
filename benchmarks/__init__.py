"""Benchmarks: one command for speed, one for accuracy."""
