"""One file format for everything that can be saved: safetensors, with a JSON description beside the arrays."""

from __future__ import annotations

import importlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

FORMAT_VERSION = 1
MAX_HEADER_BYTES = 32 * 2**20

# The only classes that a file can name, and the modules that hold them.
KINDS = {
    "Model": "ranvier",
    "Sequential": "ranvier",
    "MLPClassifier": "ranvier.sklearn",
    "MLPRegressor": "ranvier.sklearn",
    "Perceptron": "ranvier.sklearn",
    "SequenceClassifier": "ranvier.sklearn",
    "SequenceRegressor": "ranvier.sklearn",
    "AnomalyDetector": "ranvier.power",
    "Forecaster": "ranvier.power",
    "StateEstimator": "ranvier.power",
    "WaveformClassifier": "ranvier.power",
}

StrPath = str | os.PathLike[str]
SavedT = TypeVar("SavedT", bound="Saveable")


class Record(NamedTuple):
    """An object as plain data: a description that JSON can hold, and named numeric arrays."""

    description: dict[str, Any]
    arrays: dict[str, NDArray[Any]]


class Saveable:
    """An object that `save` writes to one file and `ranvier.load` brings back."""

    def to_record(self) -> Record:
        """Return everything that the object needs, as plain data."""
        raise NotImplementedError

    @classmethod
    def from_record(cls: type[SavedT], record: Record) -> SavedT:
        """Rebuild an object from what `to_record` gave."""
        raise NotImplementedError

    def save(self, path: StrPath) -> None:
        """Write the object to one safetensors file. An earlier file stays whole until the new one is complete."""
        from safetensors import SafetensorError
        from safetensors.numpy import save_file

        description, arrays = self.to_record()
        kind = next(base.__name__ for base in type(self).__mro__ if base.__name__ in KINDS)
        header = json.dumps({"format": FORMAT_VERSION, "kind": kind, "description": description}, sort_keys=True)
        if len(header) > MAX_HEADER_BYTES // 2:
            raise ValueError(f"the description of this {kind} takes {len(header):,} bytes, more than a file can hold")
        # safetensors writes an array's memory as it lies, and orders several metadata keys at random.
        ordered = {name: np.asarray(array, order="C") for name, array in arrays.items()}
        with replacing(path) as draft:
            try:
                save_file(ordered, draft, {"ranvier": header})
            except SafetensorError as error:
                raise OSError(f"cannot write {path}: {error}") from error


@contextmanager
def replacing(path: StrPath) -> Iterator[Path]:
    """Yield a temporary path to write to; it takes the place of `path` only if the block succeeds."""
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {target.parent}")
    if target.exists() and not target.is_file():
        raise OSError(f"cannot write {path}: it is not a regular file")
    draft = target.with_name(f".{os.urandom(6).hex()}.draft{target.suffix}")
    try:
        draft.touch(0o600 if target.exists() else 0o666)
        mode = (
            (target if target.exists() else draft).stat().st_mode
        )  # a writer may replace the draft with a file of its own
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.chmod(mode)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def load(path: StrPath) -> Any:
    """Open a file written by any `.save`: a model, an estimator or an application. No code in the file is run.

    Raises `ValueError` for a file that is damaged, foreign or from a newer release.
    """
    header, arrays = _read(path)
    version, kind = header.get("format"), header.get("kind")
    if version != FORMAT_VERSION:
        raise ValueError(f"{path} has format {version!r}, but this ranvier reads format {FORMAT_VERSION}: upgrade it")
    if not isinstance(kind, str) or kind not in KINDS:
        raise ValueError(f"{path} holds a {kind!r}, which this ranvier does not know")
    saved_class = getattr(importlib.import_module(KINDS[kind]), kind)
    try:
        return saved_class.from_record(Record(header["description"], arrays))
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} is not a valid {kind}: {cause}") from error


def _read(path: StrPath) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    from safetensors import SafetensorError, safe_open

    with open(path, "rb") as raw:
        header_bytes = int.from_bytes(raw.read(8), "little")
    try:
        if header_bytes > MAX_HEADER_BYTES:
            raise ValueError(f"it does not start with a safetensors header of at most {MAX_HEADER_BYTES:,} bytes")
        with safe_open(os.fspath(path), framework="np") as file:
            header = json.loads((file.metadata() or {}).get("ranvier", "null"))
            if not isinstance(header, dict):
                raise ValueError("it holds no ranvier description")
            return header, {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, ValueError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError(f"{path} is damaged or is not a ranvier file: {error}") from error
