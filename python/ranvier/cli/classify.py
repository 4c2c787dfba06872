"""`ranvier classify`."""

from pathlib import Path
from typing import Annotated

import pandas as pd
from tqdm import tqdm
from typer import Argument, Option

from ranvier import power
from ranvier.cli.files import TABLES, Results, files_in, is_hidden, load
from ranvier.cli.options import Model, Output, Plot, Reading, Save, Seed, column_names, refuse_with_model
from ranvier.cli.terminal import say
from ranvier.power._columns import listed
from ranvier.power.reading import read_text_table

RELAY_RECORDS = (".cfg", ".cff")
_RECORDS = (*RELAY_RECORDS, *TABLES)
_SHOWN_RECORDS = 20


def classify(
    records: Annotated[
        list[Path] | None, Argument(metavar="[RECORDS]...", help="Records to label, or folders of them.")
    ] = None,
    *,
    train: Annotated[
        Path | None, Option(help="A folder with a folder for each class, or a table of files and labels.")
    ] = None,
    channels: Annotated[list[str] | None, Option(help="The channels to use. By default all analog ones.")] = None,
    model: Model = None,
    save: Save = None,
    seed: Seed = 0,
    output: Output = None,
    plot: Plot = None,
    reading: Reading,
) -> None:
    """Learn classes of waveforms from COMTRADE or CSV records, and label new ones."""
    if model:
        refuse_with_model(train=train, channels=channels, save=save, seed=seed)
    elif not train:
        raise ValueError("give labelled records with --train, or a saved classifier with --model")
    if model and not records:
        raise ValueError("give the records to label")
    labels = {} if not train else _from_folders(train) if train.is_dir() else _from_table(train, reading.encoding)
    files = files_in(records or [], _RECORDS)
    inputs = [*labels, *files]
    halves = [path.with_suffix(suffix) for path in inputs for suffix in (".dat", ".DAT", ".cfg", ".CFG")]
    if not files:  # then the model and its confusion matrix are the result
        save, output = save or Path("classifier.safetensors"), output or Path("confusion.csv")
    results = Results([train, model, *inputs, *halves], output or Path("predicted_labels.csv"), plot, save)
    new = _read(files, reading)

    if model:
        classifier = load(model, "WaveformClassifier")
    else:
        examples = _read(list(labels), reading)
        chosen = column_names(channels, next(iter(examples.values())))
        classifier = power.WaveformClassifier(channels=chosen or None, seed=seed).fit(examples, list(labels.values()))
        used = listed(classifier.channels_ or ())
        say(f"Fitted {len(labels):,} records of {len(classifier.classes_):,} classes on {used}")
        say(f"  Accuracy on held-out records: {classifier.held_out_accuracy_:.1%}")
        results.write_model(classifier)
    if not new:
        results.write_table(classifier.confusion_matrix())
        results.write_plot(classifier.plot_confusion())
        return
    chances = pd.DataFrame(classifier.predict_proba(new), pd.Index(list(new), name="file"), classifier.classes_)
    table = pd.DataFrame({"label": chances.idxmax(axis=1), "probability": chances.max(axis=1)})
    for file, label, probability in table[:_SHOWN_RECORDS].itertuples():
        say(f"{file}: {label} ({probability:.0%})")
    results.write_table(table.join(chances.add_prefix("p(").add_suffix(")")).round(4))
    results.write_plot(classifier.plot_explanation(next(iter(new.values()))))


def _from_folders(folder: Path) -> dict[Path, str]:
    classes = [path for path in sorted(folder.iterdir()) if path.is_dir() and not is_hidden(Path(path.name))]
    if not classes:
        raise ValueError(f"{folder} must hold a folder for each class, but it holds no folders")
    return {file: path.name for path in classes for file in files_in([path], _RECORDS)}


def _from_table(path: Path, encoding: str | None) -> dict[Path, str]:
    """Read a table of files and their labels. The files are found from the table's own folder."""
    table = read_text_table(path, encoding)
    named = {name.lower(): name for name in table.columns}
    files = next((named[name] for name in ("file", "path", "record", "filename") if name in named), None)
    labels = next((named[name] for name in ("label", "class") if name in named), None)
    if table.shape[1] == 2 and (files or labels):
        files, labels = (name or table.columns.drop([files or labels])[0] for name in (files, labels))
    if not (files and labels):
        raise ValueError(f"{path} must have the columns 'file' and 'label', but it has {listed(table.columns)}")
    found: dict[Path, str] = {}
    for file, label in zip(table[files], table[labels], strict=True):
        if pd.isna(file) or pd.isna(label):
            raise ValueError(
                f"{path} has no {f'file for the label {label!r}' if pd.isna(file) else f'label for {file}'}"
            )
        if found.setdefault(path.parent / file.replace("\\", "/"), label) != label:
            raise ValueError(f"{path} gives {file} two labels")
    return found


def _read(paths: list[Path], reading: Reading) -> dict[str, pd.DataFrame]:
    return {str(path): _record(path, reading) for path in tqdm(paths, "reading", leave=False, disable=None, delay=1)}


def _record(path: Path, reading: Reading) -> pd.DataFrame:
    """Read one record, indexed by seconds if it has a time."""
    if path.suffix.lower() in (*RELAY_RECORDS, ".dat"):
        return power.read_comtrade(path, encoding=reading.encoding)
    table = reading.read(path, quiet=True)
    if reading.time == ["none"]:
        return table.rename_axis("row")  # with a named index, no column is taken for the time
    if table.index.name is not None and table.index.dtype.kind in "iuf":
        return table.set_axis(table.index.astype(float))  # what --time names is a time, even in whole numbers
    return table
