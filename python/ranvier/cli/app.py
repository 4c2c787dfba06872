"""The list of commands."""

import typer

from ranvier.cli import classify, demo, estimate, fleet, forecast, info, monitor
from ranvier.cli.options import with_groups

app = typer.Typer(
    help="Forecast, classify, estimate and monitor with neural networks, from the files that you have.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in (
    demo.demo,
    forecast.forecast,
    forecast.backtest,
    forecast.fit,
    forecast.predict,
    classify.classify,
    estimate.estimate,
    monitor.monitor,
    info.info,
):
    app.command()(with_groups(command))

fleets = typer.Typer(help="Fit and run one forecaster for each of many series.", rich_markup_mode=None)
fleets.command()(with_groups(fleet.fit))
fleets.command()(with_groups(fleet.predict))
app.add_typer(fleets, name="fleet")
