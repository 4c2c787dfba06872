"""`ranvier monitor`."""

from pathlib import Path
from textwrap import indent
from typing import Annotated

from typer import Option

from ranvier import power
from ranvier.cli.files import Results, files_in, load, stem
from ranvier.cli.forecast import numeric_columns
from ranvier.cli.options import File, Model, Output, Plot, Reading, Save, Seed, column_names, moment, refuse_with_model
from ranvier.cli.terminal import say
from ranvier.power._columns import require_columns

_SHOWN_EVENTS = 10


def monitor(
    file: File,
    *,
    train: Annotated[
        list[Path] | None, Option(help="A table of normal running, or a folder of them. Repeatable.")
    ] = None,
    normal_rows: Annotated[
        int | None, Option(min=1, help="Or: this many rows at the start of FILE are normal.")
    ] = None,
    normal_until: Annotated[str | None, Option(help="Or: FILE is normal before this time.")] = None,
    sensors: Annotated[list[str] | None, Option(help="The columns to watch. By default all numbers.")] = None,
    ignore: Annotated[list[str] | None, Option(help="Columns not to watch, such as labels and counters.")] = None,
    window: Annotated[int | None, Option(min=1, help="The rows that a score averages over.")] = None,
    sensitivity: Annotated[float, Option(help="2 alarms at half the deviation.")] = 1.0,
    model: Model = None,
    save: Save = None,
    seed: Seed = 0,
    output: Output = None,
    plot: Plot = None,
    reading: Reading,
) -> None:
    """Learn how sensors normally behave, and write the events in which they did not, with a plot."""
    if sum(map(bool, (train, normal_rows, normal_until, model))) != 1:
        raise ValueError("say what is normal with one of --train, --normal-rows, --normal-until and --model")
    training = files_in(train or [])
    results = Results([file, model, *training], output or Path(f"{stem(file)}_events.csv"), plot, save)
    table = reading.read(file)
    head = (
        int((table.index < moment("--normal-until", normal_until, table.index)).sum()) if normal_until else normal_rows
    )
    if head is not None and not 0 < head < len(table):
        raise ValueError(f"that makes {head:,} of the {len(table):,} rows normal; some must be, and some must be left")

    if model:
        refuse_with_model(sensors=sensors, ignore=ignore, window=window, sensitivity=sensitivity != 1, seed=seed)
        detector = load(model, "AnomalyDetector")
    else:
        normal = {str(path): reading.read(path) for path in training} or {str(file): table.iloc[:head]}
        first = next(iter(normal.values()))
        watched, ignored = column_names(sensors, first), column_names(ignore, first)
        require_columns(first.columns, ignored)
        if ignored:
            watched = [name for name in watched or numeric_columns(first, []) if name not in ignored]
        detector = power.AnomalyDetector(
            watched if watched or ignored else None, window=window, sensitivity=sensitivity, seed=seed
        ).fit(normal)
        say(f"Fitted\n{indent(detector.summary(), '  ')}")
    results.write_model(detector)

    # The normal rows are scored too, so that the first of the others have their history.
    events = detector.events(table)
    events = events[events["end"] >= table.index[head]] if head and len(events) else events
    events = events.assign(sensors=[", ".join(map(str, names)) for names in events["sensors"]])
    say(f"Events: {len(events):,}, with {events['rows'].sum():,} rows")
    for event in events.sort_values("peak").tail(_SHOWN_EVENTS).sort_index().itertuples():
        say(f"  {event.start} to {event.end}: {event.peak:.1f} times the alarm level; {event.sensors}")
    results.write_table(events.set_index("start"))
    results.write_plot(detector.plot(table))
