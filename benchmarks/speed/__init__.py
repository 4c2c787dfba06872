"""Speed benchmarks: `python -m benchmarks.speed --help`. They need Linux."""
