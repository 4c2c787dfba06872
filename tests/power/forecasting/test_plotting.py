import io

import numpy as np
import pandas as pd

from ranvier.power import plot_forecast


def lines(panel):
    return {line.get_label(): line.get_ydata() for line in panel.lines}


def test_a_forecast_is_drawn_after_its_history_with_its_band(fitted, table):
    result = fitted.predict(table[:-24], table)
    (panel,) = plot_forecast(result, table).axes
    np.testing.assert_array_equal(lines(panel)["forecast"], result["forecast"])
    np.testing.assert_array_equal(lines(panel)["actual"], table["load"][-144:-24])
    assert [band.get_label() for band in panel.collections] == ["80% band"]


def test_overlapping_forecasts_are_thinned(fitted, table):
    (panel,) = plot_forecast(fitted.backtest(table, "2024-03-07", step=6)).axes
    assert pd.Index(panel.lines[-1].get_xdata()).is_unique
    assert set(lines(panel)) == {"forecast", "actual", "seasonal naive"}


def test_each_series_gets_a_panel_and_names_stay_text(fit, table):
    table = pd.concat([table[:300].assign(zone=name) for name in (r"$\bad{$", "b")])
    figure = plot_forecast(fit(table, series="zone").predict(table), table, title=r"$\worse{$")
    figure.savefig(io.BytesIO(), format="svg")
    assert len(figure.axes) == 2
