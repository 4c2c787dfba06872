"""The message for an optional package that is not installed."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs(packages: str) -> Iterator[None]:
    """Wrap the imports of an optional feature; `packages` is what to give pip."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"this part of ranvier needs {error.name}, which is not installed: pip install {packages}", name=error.name
        ) from error
