"""`ranvier estimate`."""

from pathlib import Path
from textwrap import indent
from typing import Annotated

import pandas as pd
from typer import Argument, Option

from ranvier import power
from ranvier.cli.files import Results, files_in, load, stem
from ranvier.cli.options import (
    Epochs,
    Members,
    Model,
    Output,
    Plot,
    Reading,
    Save,
    Seed,
    column_names,
    refuse_with_model,
)
from ranvier.cli.terminal import say
from ranvier.power._columns import listed


def estimate(
    runs: Annotated[
        list[Path] | None, Argument(metavar="[RUNS]...", help="Tables to estimate, or folders of them.")
    ] = None,
    *,
    train: Annotated[
        list[Path] | None, Option(help="A run that has the targets, or a folder of them. Repeatable.")
    ] = None,
    target: Annotated[list[str] | None, Option("--target", "-t", help="The columns to estimate.")] = None,
    inputs: Annotated[list[str] | None, Option(help="The measurements. By default all other numbers.")] = None,
    history: Annotated[bool | None, Option("--history/--no-history", help="Use earlier rows too.")] = None,
    model: Model = None,
    save: Save = None,
    members: Members = None,
    epochs: Epochs = None,
    seed: Seed = 0,
    output: Output = None,
    plot: Plot = None,
    reading: Reading,
) -> None:
    """Learn states, such as a battery's charge or bus voltages, from measurements, and estimate them for new runs."""
    if model:
        refuse_with_model(train=train, target=target, inputs=inputs, history=history is not None, save=save)
        refuse_with_model(members=members, epochs=epochs, seed=seed)
        if not runs:
            raise ValueError("give the runs to estimate")
    elif not (train and target):
        raise ValueError("give runs to learn from with --train and their --target, or a saved estimator with --model")
    training, files = files_in(train or []), files_in(runs or [])
    if files:
        output = output or Path(f"{stem(files[0])}_estimate.csv" if len(files) == 1 else "estimates.csv")
    elif output or plot:
        raise ValueError("give the runs to estimate, or leave out --output and --plot")
    save = save or (None if files else Path("estimator.safetensors"))
    results = Results([model, *training, *files], output, plot, save)
    known, new = ({str(path): reading.read(path) for path in paths} for paths in (training, files))

    if model:
        estimator = load(model, "StateEstimator")
    else:
        first = next(iter(known.values()))
        estimator = power.StateEstimator(
            column_names(target, first),
            column_names(inputs, first) or None,
            history="auto" if history is None else history,
            members=members,
            epochs=epochs,
            seed=seed,
        ).fit(known)
        say(f"Fitted on {listed(known)}\n{indent(estimator.summary(), '  ')}")
        results.write_model(estimator)
    if not new:
        return
    estimates = {}
    for name, run in new.items():
        try:
            estimates[name] = pd.DataFrame(estimator.predict(run)).rename_axis(str(run.index.name or "row"))
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from error
        if set(estimator.targets_) <= set(run.dropna(axis=1, how="all").columns):
            say(f"Errors on {name}\n{indent(estimator.evaluate(run).to_string(float_format='{:.4g}'.format), '  ')}")
    results.write_table(pd.concat(estimates, names=["file"]) if len(new) > 1 else estimates[name])
    results.write_plot(estimator.plot(next(iter(new.values()))))
