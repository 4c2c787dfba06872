"""Tables and figures as they appear in docs/speed.md."""

from collections.abc import Iterable, Sequence


def table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in (heading, ["---"] * len(heading), *rows))


def micros(seconds: float | None) -> str:
    if seconds is None:
        return "–"
    value = seconds * 1e6
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def times(ratio: float | None) -> str:
    return "–" if ratio is None else f"{ratio:,.{0 if ratio >= 100 else 1 if ratio >= 10 else 2}f}×"


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def among(names: Iterable[str], only: list[str]) -> list[str]:
    """The rows that the command line asks for."""
    return [name for name in names if not only or any(part in name for part in only)]
