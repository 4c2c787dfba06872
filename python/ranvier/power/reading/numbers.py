"""Text into numbers: decimal and thousands marks, signs, and markers for missing values."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ranvier.power.reading.grid import Cells, Grid, counted, flags, is_text, matching, quoted, sample

MISSING = frozenset(
    {"", "-", "--", "---", "–", "—", ".", "?", "na", "n/a", "n.a.", "n/e", "nan", "nat", "null", "missing", "<na>"}
    | {"#n/a", "#nv", "#value!", "#div/0!", "#ref!", "#num!", "#name?", "#null!", "inf", "-inf", "infinity"}
)
_MISSING_NUMBERS = (-999.0, -999.9, -999.99, -9999.0, -9999.9, -9999.99, -99999.0, -999999.0)
_MOST_CODES = 20  # a column with no more distinct whole numbers than this, and some words, holds categories

_RESPELLINGS = (
    (r"[$€£%]", ""),
    (r"^ +| +$", ""),
    (r"^[−–]", "-"),
    (r"^\((.*)\)$", r"-\1"),
    (r"^(.*\d)-$", r"-\1"),
    (r"(\d)[ '’](\d{3})", r"\1\2"),  # noqa: RUF001
    (r"(\d)[ '’](\d{3})", r"\1\2"),  # noqa: RUF001
)
_OTHER_MARK = {".": ",", ",": "."}


def _spelling(decimal: str) -> str:
    point, group = re.escape(decimal), re.escape(_OTHER_MARK[decimal])
    whole = rf"\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}}"  # the last as in India
    return rf"[-+]?(?:(?:{whole})(?:{point}\d*)?|{point}\d+)(?:e[-+]?\d+)?"


_SPELLINGS = {decimal: _spelling(decimal) for decimal in _OTHER_MARK}


def typed_columns(
    grid: Grid, decimal: str | None, text: Collection[str] = (), keep_garbled: bool = False
) -> pd.DataFrame:
    """Return the grid with numbers wherever a column holds them. The columns in `text` stay text."""
    if decimal not in (None, *_OTHER_MARK):
        raise ValueError(f'decimal= must be "." or ",", not {decimal!r}')
    samples = {
        name: _respelled(sample(cells)) for name, cells in grid.columns.items() if is_text(cells) and name not in text
    }
    shown = {name: _marks_shown(cells) for name, cells in samples.items()}
    in_file = set().union(*shown.values())
    typed: dict[str, Any] = {}
    for name, cells in grid.columns.items():
        numbers = None
        if name in samples and (not len(samples[name].drop_null()) or _looks_numeric(samples[name])):
            marks = {decimal} if decimal else shown[name] or in_file
            mark = next(iter(marks)) if len(marks) == 1 else None
            numbers = _numbers(grid, name, mark, bool(decimal), keep_garbled)
        if numbers is not None:
            typed[name] = numbers
        elif is_text(cells) or name in text:
            typed[name] = _text(cells.cast(pa.string()), keep=name in text)
        else:
            typed[name] = cells.to_pandas()
    return pd.DataFrame(typed, index=pd.RangeIndex(len(grid.lines)), copy=False)


def plain_numbers(cells: Cells) -> NDArray[np.float64] | None:
    """Return a column without thousands marks as numbers, NaN where it is empty; None if it holds anything else."""
    try:
        values = pc.replace_substring(cells, ",", ".") if is_text(cells) else cells
        return np.asarray(values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None


def _text(cells: Cells, keep: bool) -> Any:
    if not keep and cells.null_count == 0 and matching(cells[:1], "true|false").all():
        is_true = matching(cells, "true")
        if (is_true | matching(cells, "false")).all():
            return is_true
    if not pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        # pyarrow's own normalisation decomposes in every form.
        return cells.to_pandas().str.normalize("NFC")
    return cells.to_pandas()


def _respelled(cells: Cells) -> Cells:
    """Return numbers with a plain sign and without spaces or currency, and null for markers of missing values."""
    missing = pc.is_in(pc.utf8_lower(cells), pa.array(sorted(MISSING)))
    cells = pc.if_else(missing, pa.scalar(None, pa.string()), cells)
    if matching(cells, r".*(?:[^-+\d.,e].*|-)").any():
        cells = pc.utf8_normalize(cells, "NFKC")
        for pattern, replacement in _RESPELLINGS:
            cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells


def _marks_shown(cells: Cells) -> set[str]:
    """Return the decimal marks that some cell proves: 1,5 does, and 1,500 does not."""
    point, comma = (matching(cells, _SPELLINGS[mark]) for mark in ".,")
    return {mark for mark, proof in ((".", point & ~comma), (",", comma & ~point)) if proof.any()}


def _looks_numeric(cells: Cells) -> bool:
    distinct = cells.drop_null().unique()
    return bool(2 * matching(distinct, "|".join(_SPELLINGS.values())).sum() >= len(distinct))


def _cast(cells: Cells, decimal: str) -> NDArray[Any] | None:
    if decimal == ",":
        if flags(pc.match_substring(cells, ".")).any():
            return None
        cells = pc.replace_substring(cells, ",", ".")
    for kind in (pa.int64(), pa.float64()):
        try:
            cells[:100].cast(kind)  # a cast that fails is slow, so try a few cells first
            return np.array(cells.cast(kind).to_numpy(zero_copy_only=False))
        except pa.ArrowInvalid:
            continue
    return None


def _numbers(grid: Grid, name: str, decimal: str | None, settled: bool, keep_garbled: bool) -> NDArray[Any] | None:
    """Return one column as numbers, or None if it holds categories. Unless `settled`, its cells overrule `decimal`."""
    cells = grid.columns[name]
    if decimal and (numbers := _cast(cells, decimal)) is not None:
        return _without_markers(numbers, name, grid.notes)
    cells = _respelled(cells)
    filled = flags(cells.is_valid())
    fits = {mark: matching(cells, spelling) for mark, spelling in _SPELLINGS.items()}
    if not settled and fits["."].sum() != fits[","].sum():
        decimal = max(fits, key=lambda mark: fits[mark].sum())
    decimal = decimal or _customary_mark(grid, name, cells)
    odd = garbled = filled & ~fits[decimal]
    if odd.any():
        numeric = cells.filter(pa.array(fits[decimal]))
        codes = numeric.unique()
        if len(codes) <= min(_MOST_CODES, len(numeric) / 2) and matching(codes, r"\d+").all():
            return None
        garbled = odd & matching(cells, r"(?s).*\d.*")
        if garbled.any() and not keep_garbled:
            hint = f" with the decimal mark {decimal!r}" if (garbled & fits[_OTHER_MARK[decimal]]).any() else ""
            raise ValueError(f"{grid.place(name, int(garbled.argmax()))}, which is not a number{hint}")
        if not len(codes):
            return None
        if (words := odd & ~garbled).any():
            first = grid.place(name, int(words.argmax()))
            grid.notes.append(f"Took {counted(int(words.sum()), 'word')} among numbers as missing: {first}.")
        cells = pc.if_else(odd, pa.scalar(None, pa.string()), cells)
    if (numbers := _cast(pc.replace_substring(cells, _OTHER_MARK[decimal], ""), decimal)) is None:
        return None
    numbers = _without_markers(numbers, name, grid.notes)
    if garbled.any():
        numbers = numbers.astype(object)
        numbers[garbled] = grid.columns[name].filter(pa.array(garbled)).to_pylist()
    return numbers


def _customary_mark(grid: Grid, name: str, cells: Cells) -> str:
    """Choose the decimal mark of a column that reads both ways, in a file where no other column settles it."""
    marked = matching(cells, r"[-+]?\d+[.,]\d{3}")
    if not marked.any():
        return "."
    row = int(marked.argmax())
    has_point = "." in cells[row].as_py()
    if has_point and grid.separator in ("", ","):
        return "."
    if grid.separator == "," or (has_point and grid.separator != ";" and not matching(cells, r"-?\d+").any()):
        reading = "points as decimal marks" if has_point else "commas as thousands marks"
        grid.notes.append(f"In {quoted(name)}, took the {reading} (decimal=).")
        return "."
    raise ValueError(f'{grid.place(name, row)}, which can be read in two ways; give decimal="." or decimal=","')


def _without_markers(numbers: NDArray[Any], name: str, notes: list[str]) -> NDArray[Any]:
    """Replace infinity by NaN, and also -9999 and its like where no other value comes near."""
    if numbers.dtype.kind == "f":
        numbers[np.isinf(numbers)] = np.nan
    low = np.unique(numbers[numbers < max(_MISSING_NUMBERS) / 2])
    if len(low) and low[0] in _MISSING_NUMBERS and not (low[1:] < low[0] / 2).any():
        marked = numbers == low[0]
        notes.append(f"Took {low[0]:g} in {quoted(name)} as missing, in {counted(int(marked.sum()), 'row')}.")
        return np.where(marked, np.nan, numbers)
    return numbers
