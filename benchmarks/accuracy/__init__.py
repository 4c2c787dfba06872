"""Accuracy on public data, beside peers: `python -m benchmarks.accuracy DATA_FOLDER`."""
