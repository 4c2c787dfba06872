"""The message for a column that is not there."""

import difflib
from collections.abc import Hashable, Iterable

LISTED_NAMES = 12


def require_columns(available: Iterable[Hashable], wanted: Iterable[Hashable], where: str = "the table") -> None:
    """Raise `ValueError` for the first of `wanted` that is not `available`, naming the nearest one that is."""
    names = list(available)
    present = set(names)
    for name in wanted:
        if name not in present:
            raise ValueError(f"{where} has no column {name!r}; {suggestion(name, names)}")


def suggestion(name: Hashable, choices: Iterable[Hashable]) -> str:
    """Return "did you mean ...?" if one of `choices` is near `name`, or else a short list of them."""
    by_lower_case = {str(choice).casefold(): choice for choice in choices}
    typed = str(name).casefold()
    nearest = difflib.get_close_matches(typed, by_lower_case, n=1) or [key for key in by_lower_case if typed in key]
    if nearest:
        return f"did you mean {by_lower_case[nearest[0]]!r}?"
    return f"it has {listed(by_lower_case.values()) or 'none'}"


def listed(names: Iterable[Hashable]) -> str:
    """Return the first few of `names`, quoted, and a count of the rest."""
    quoted = [repr(name) for name in names]
    rest = len(quoted) - LISTED_NAMES
    return ", ".join(quoted[:LISTED_NAMES]) + (f" and {rest:,} more" if rest > 0 else "")
