"""Records inside records, so that an object made of several parts is saved to one file."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from ranvier.storage import Record


def nest(
    description: Mapping[str, Any], parts: Mapping[str, Record], arrays: Mapping[str, NDArray[Any]] | None = None
) -> Record:
    """Return one record that holds an object's own description and arrays, and the records of its named parts."""
    merged = dict(arrays or {})
    for name, inner in parts.items():
        merged.update({f"{name}/{key}": array for key, array in inner.arrays.items()})
    return Record({**description, "parts": {name: inner.description for name, inner in parts.items()}}, merged)


def part(record: Record, name: str) -> Record:
    """Return the record that `nest` stored under `name`."""
    prefix = f"{name}/"
    arrays = {key.removeprefix(prefix): array for key, array in record.arrays.items() if key.startswith(prefix)}
    return Record(record.description["parts"][name], arrays)
