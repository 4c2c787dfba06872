"""Users' arrays, checked for shape and made ready for the core. Their values are checked there, as they are read."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ranvier._checks import number
from ranvier._core import core
from ranvier.layers.base import Shape
from ranvier.losses import Objective

Array = NDArray[Any]


class Data(NamedTuple):
    """Arrays of equally many rows, as views where possible, and the rows in use.

    `x` and `lengths` have an entry per input; `y` and `weights` have one per output, or none. A `y` has the axes of
    its output; the last has size 1 for class numbers and quantiles. Weights have the shape of their `y`.
    """

    x: list[Array]
    lengths: list[NDArray[np.int64] | None]
    rows: range | NDArray[np.int64]
    y: Sequence[Array] = ()
    weights: Sequence[Array | None] = ()
    label: str = ""  # stands before the arrays' names in messages

    def to_core(self) -> core.Data:
        """Return the arrays as the core takes them."""
        first, listed = (self.rows.start, None) if isinstance(self.rows, range) else (0, self.rows)
        return core.Data(self.x, self.lengths, self.y, self.weights, listed, first, len(self.rows), self.label)


def real_array(name: str, value: Any) -> Array:
    """Return `value` as an array of a type that the core reads, without a copy if it is one."""
    if isinstance(value, np.ndarray) and hasattr(value, "filled"):  # a masked array: what is masked is missing
        value = np.ma.filled(value.astype(np.float64), np.nan)
    if hasattr(value, "toarray"):
        raise TypeError(f"{name} is a sparse matrix; pass {name}.toarray()")
    try:
        array = np.asarray(value)
        if array.dtype == object:
            array = array.astype(np.float64)
    except (ValueError, TypeError, OverflowError) as error:
        raise ValueError(f"{name} must be numbers in rows of one shape: {_wrong_column(value) or error}") from None
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, got {array.dtype}")
    if array.flags.aligned and array.dtype.isnative and array.dtype.char not in "eg":
        return array
    with np.errstate(over="ignore"):
        return array.astype(np.float32)


def _wrong_column(table: Any) -> str | None:
    """Name the first column of a DataFrame that does not hold numbers."""
    for name, column in table.items() if hasattr(table, "columns") and hasattr(table, "items") else ():
        try:
            np.asarray(column, object).astype(np.float64)
        except (ValueError, TypeError, OverflowError) as error:
            return f"in the column {name!r}, {error}"
    return None


def _refuse_labels(name: str, y: Any) -> None:
    """Say how to number classes that are given as text."""
    cells = y if isinstance(y, (list, tuple)) else np.asarray(y).flat
    if len(cells) and isinstance(first := cells[0], str):
        raise ValueError(
            f"{name} must hold real numbers, but has text such as {str(first)!r}; to number classes, "
            "use classes, y = np.unique(y, return_inverse=True)"
        ) from None


def one_each(name: str, value: Any, count: int, what: str) -> list[tuple[str, Any]]:
    """Return a name and a value for each input or output. Only if there are several is a list read as one each."""
    if count == 1:
        return [(name, value)]
    if not isinstance(value, (list, tuple)) or len(value) != count:
        came = f"{len(value)} entries" if isinstance(value, (list, tuple)) else type(value).__name__
        raise ValueError(f"the model has {count} {what}s, so {name} must be a list with one for each; got {came}")
    return [(f"{name}[{index}]", item) for index, item in enumerate(value)]


def unwrap(arrays: list[Any]) -> Any:
    """Return a result for each input or output as users get it: a list only if there are several."""
    return arrays[0] if len(arrays) == 1 else arrays


def shaped(name: str, value: Any, shape: tuple[int, ...]) -> Array:
    """Return an array of exactly this shape; a last axis of size 1 may be left out."""
    array = real_array(name, value)
    if shape not in (array.shape, (*array.shape, 1)):
        raise ValueError(f"{name} has shape {array.shape}, but the output's is {shape}")
    return array.reshape(shape)


def fits(found: Sequence[int], expected: Shape) -> bool:
    """Return whether a real shape is one that `expected` allows."""
    return len(found) == len(expected) and all(b is None or a == b for a, b in zip(found, expected, strict=True))


def spelled(shape: Shape, first: str = "rows") -> str:
    """Return the shape of a batch as messages write it."""
    return f"({', '.join([first, *('time' if size is None else str(size) for size in shape)])}{'' if shape else ','})"


def inputs(shapes: Sequence[Shape], x: Any, lengths: Any = None, rows: Any = None, label: str = "") -> Data:
    """Check `x` against a model's input shapes, with the `lengths` and `rows` that go with it."""
    arrays = []
    for (name, value), shape in zip(one_each(f"{label}x", x, len(shapes), "input"), shapes, strict=True):
        array = real_array(name, value)
        if array.ndim == 0 or not fits(array.shape[1:], shape):
            raise ValueError(
                f"{name} has shape {array.shape}, but the model takes {spelled(shape)}{_hint(array, shape)}"
            )
        if 0 in array.shape[1:]:
            raise ValueError(f"{name} has shape {array.shape}, with no time steps")
        arrays.append(array)
        _check_count(name, array, len(arrays[0]))
    return Data(arrays, _lengths(label, lengths, arrays, shapes), _rows(label, rows, len(arrays[0])), label=label)


def with_targets(
    data: Data, shapes: Sequence[tuple[int, ...]], objectives: Sequence[Objective], y: Any, sample_weight: Any
) -> Data:
    """Add `y` and its weights, checked against the output `shapes` that the model gives for this data."""
    count, label = len(shapes), data.label
    if count > 1 and not (isinstance(sample_weight, (list, tuple)) and not np.isscalar(sample_weight[0])):
        sample_weight = [sample_weight] * count
    named_weights = one_each(f"{label}sample_weight", sample_weight, count, "output")
    targets, weights = [], []
    for index, (name, value) in enumerate(one_each(f"{label}y", y, count, "output")):
        try:
            given = real_array(name, value)
        except ValueError:
            _refuse_labels(name, value)
            raise
        targets.append(_target(name, given, shapes[index], objectives[index]))
        _check_count(name, given, len(data.x[0]))
        weights.append(_weights(*named_weights[index], targets[-1]))
    if len(data.rows) == 0:
        raise ValueError(f"{label}x has no rows to use")
    return data._replace(y=targets, weights=weights)


def split_off(data: Data, share: float) -> tuple[Data, Data]:
    """Return the rows to train on, and the last `share` of them for validation."""
    held = max(1, round(len(data.rows) * number("validation, as a share of the rows,", share, above=0, below=1)))
    if held >= len(data.rows):
        raise ValueError(f"validation={share} of {len(data.rows)} rows leaves none to fit")
    return data._replace(rows=data.rows[:-held]), data._replace(rows=data.rows[-held:])


def validation_arguments(validation: Any) -> dict[str, Any]:
    """Return validation data of the user's own by the names of `evaluate`'s arguments."""
    names = ("x", "y", "sample_weight", "lengths", "rows")
    if isinstance(validation, (list, tuple)) and len(validation) in (2, 3):
        validation = dict(zip(names, validation, strict=False))
    if not isinstance(validation, Mapping) or not {"x", "y"} <= validation.keys() <= set(names):
        raise TypeError(f"validation must be a share of the rows, (x, y), or a dict with keys from {names}")
    return dict.fromkeys(names) | dict(validation)


def _hint(array: Array, shape: Shape) -> str:
    if len(shape) == 2 and fits(array.shape[:0:-1], shape):
        return "; time and channels seem swapped: try x.transpose(0, 2, 1)"
    if fits((*array.shape[1:], 1), shape):
        return "; for one channel, pass x[..., None]"
    return "; for one row, pass x[None]" if fits(array.shape, shape) else ""


def _check_count(name: str, array: Array, count: int) -> None:
    if len(array) != count:
        raise ValueError(f"{name} has {len(array)} rows, but x has {count}")


def _target(name: str, y: Array, shape: tuple[int, ...], objective: Objective) -> Array:
    one_per_group = (*shape[:-1], 1)
    allowed = [shape, one_per_group] if objective.name == "cross_entropy" else [shape]
    if objective.name == "quantile":
        levels = len(objective.parameters)
        if shape[-1] != levels and levels > 1:
            raise ValueError(
                f"Quantile has {levels} levels, so the output must be (..., {levels}); it is {spelled(shape)}"
            )
        allowed = [one_per_group if levels > 1 else shape]
    for candidate in allowed:
        if y.ndim and y.shape[1:] == candidate:
            return y
        if y.ndim and (*y.shape[1:], 1) == candidate:
            return y[..., None]
    expected = " or ".join(spelled(candidate[:-1] if candidate[-1] == 1 else candidate) for candidate in allowed)
    raise ValueError(f"{name} has shape {y.shape}, but {objective.name} on this model's output takes {expected}")


def _weights(name: str, value: Any, y: Array) -> Array | None:
    if value is None:
        return None
    weights = real_array(name, value)
    if weights.ndim == 0 or weights.shape != y.shape[: weights.ndim]:
        raise ValueError(f"{name} has shape {weights.shape}; it takes one per row, {y.shape[:1]}, or y's {y.shape}")
    return np.broadcast_to(weights.reshape(weights.shape + (1,) * (y.ndim - weights.ndim)), y.shape)


def _integers(name: str, value: Any) -> NDArray[np.int64]:
    array = real_array(name, value)
    if array.ndim != 1 or (array.dtype.kind == "f" and not np.all((array == np.round(array)) & (abs(array) < 2**62))):
        raise ValueError(f"{name} must be a flat list of whole numbers, got {array.dtype} of shape {array.shape}")
    return np.require(array, np.int64, ["C", "A"])


def _lengths(label: str, lengths: Any, x: Sequence[Array], shapes: Sequence[Shape]) -> list[NDArray[np.int64] | None]:
    if lengths is None:
        return [None] * len(x)
    if len(x) > 1 and not (isinstance(lengths, (list, tuple)) and lengths and not np.isscalar(lengths[0])):
        timed = [shape[0] is None or len(shape) > 1 for shape in shapes]
        if len({array.shape[1] for array, has_time in zip(x, timed, strict=True) if has_time}) != 1:
            raise ValueError(f"the inputs share no one time axis, so {label}lengths must be a list with one for each")
        lengths = [lengths if has_time else None for has_time in timed]
    checked: list[NDArray[np.int64] | None] = []
    for (name, value), array in zip(one_each(f"{label}lengths", lengths, len(x), "input"), x, strict=True):
        steps = None if value is None else _integers(name, value)
        if steps is not None:
            _check_count(name, steps, len(array))
        checked.append(steps)
    return checked


def _rows(label: str, rows: Any, count: int) -> range | NDArray[np.int64]:
    if rows is None or isinstance(rows, slice):
        rows = range(count)[rows or slice(None)]
    if isinstance(rows, range) and rows.step == 1 and 0 <= rows.start <= rows.stop <= count:
        return rows
    if (array := real_array(f"{label}rows", rows)).dtype == bool:
        _check_count(f"the mask {label}rows", np.atleast_1d(array), count)
        array = np.flatnonzero(array)
    chosen = _integers(f"{label}rows", array)
    if len(chosen) and not 0 <= chosen.min() <= chosen.max() < count:
        raise ValueError(f"{label}rows go from {chosen.min()} to {chosen.max()}, but x has rows 0 to {count - 1}")
    return chosen
