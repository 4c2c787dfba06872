"""Finding inputs and writing results, without overwriting the one with the other."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

import ranvier as rv
from ranvier.cli.terminal import say
from ranvier.storage import Saveable, replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PACKED = (".gz", ".bz2", ".xz", ".zip")
TABLES = (".csv", ".tsv", ".xls", ".xlsx", ".xlsm", ".parquet", *_PACKED)
_PLOTS = (".png", ".svg", ".pdf")
# A spreadsheet runs a cell that starts so, and may start a cell at a semicolon, tab or line break.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[-+=@])(?![-+][\d.]+\Z)")


def files_in(paths: Iterable[Path], suffixes: Sequence[str] = TABLES) -> list[Path]:
    """Return `paths`, with each folder replaced by the files in and below it that have one of the `suffixes`."""
    found = []
    for path in paths:
        if not path.is_dir():
            found.append(path)
            continue
        inside = [file for file in sorted(path.rglob("*")) if file.is_file() and not is_hidden(file.relative_to(path))]
        inside = [file for file in inside if file.suffix.lower() in suffixes] or [
            file for file in inside if file.suffix.lower() == ".txt"
        ]
        if not inside:
            raise ValueError(f"the folder {path} holds no file of the kinds {' '.join(suffixes)}")
        found += inside
    return list(dict.fromkeys(found))


def is_hidden(path: Path) -> bool:
    """Say whether `path` is one that an operating system or spreadsheet leaves behind."""
    return any(part.startswith((".", "~$", "__MACOSX")) for part in path.parts)


def stem(path: Path) -> str:
    """Return "load" for load.csv and load.csv.gz."""
    return Path(path.stem).stem if path.suffix.lower() in _PACKED else path.stem


def load(path: Path, kind: str) -> Any:
    """Open a saved model of one kind."""
    model = rv.load(path)
    if type(model).__name__ != kind:
        raise ValueError(f"{path} holds a model of the kind {type(model).__name__}, but this command needs {kind}")
    return model


class Results:
    """The files that a command will write, checked before the work starts. The plot goes beside the table."""

    def __init__(
        self,
        inputs: Iterable[Path | None],
        table: Path | None = None,
        plot: Path | None = None,
        model: Path | None = None,
    ) -> None:
        self.table, self.plot, self.model = table, plot or (table and table.with_suffix(".png")), model
        if table and table.suffix.lower() in (*TABLES[1:], *_PLOTS):
            raise ValueError(f"the output is CSV, so it cannot be named {table}")
        if self.plot and self.plot.suffix.lower() not in _PLOTS:
            raise ValueError(f"the plot must be named {', '.join(_PLOTS[:-1])} or {_PLOTS[-1]}, not {self.plot}")
        sources = [path for path in inputs if path and path.exists()]
        outputs = [path for path in (self.table, self.plot, self.model) if path]
        if len({os.path.realpath(path) for path in outputs}) < len(outputs):
            raise ValueError(f"two of the outputs are the same file: {', '.join(map(str, outputs))}")
        for path in outputs:
            if path.exists() and any(map(path.samefile, sources)):
                raise ValueError(f"{path} is an input, and will not be overwritten; give the output another name")
            if path.is_dir():
                raise ValueError(f"cannot write {path}: it is a folder")
            if not os.access(path.parent, os.W_OK):
                reason = "may not be written to" if path.parent.exists() else "does not exist"
                raise ValueError(f"cannot write {path}: the folder {path.parent} {reason}")

    def write_table(self, table: pd.DataFrame) -> None:
        """Write `table` with its index. Text that a spreadsheet would run as a formula gets an apostrophe."""
        assert self.table
        rows = table.reset_index(allow_duplicates=True)
        for position, kind in enumerate(rows.dtypes):
            if kind.kind == "O":
                rows.isetitem(position, rows.iloc[:, position].map(_as_text, na_action="ignore").to_numpy())
        with replacing(self.table) as draft:
            rows.to_csv(draft, index=False, header=[_as_text(name) for name in rows.columns], errors="backslashreplace")
        say(f"Wrote {self.table}")

    def write_plot(self, figure: "Figure") -> None:
        assert self.plot
        with replacing(self.plot) as draft:
            figure.savefig(draft, format=self.plot.suffix[1:].lower())
        say(f"Wrote {self.plot}")

    def write_model(self, model: Saveable) -> None:
        """Save `model`, if that was asked for."""
        if self.model:
            model.save(self.model)
            say(f"Wrote {self.model}")


def _as_text(cell: object) -> str:
    return _FORMULA.sub(r"\1'", str(cell))
