import numpy as np
import pandas as pd
import pytest

from ranvier.power import Forecaster


def simulated_load(days=70, start="2024-01-01", freq="h", zone=None, seed=0):
    """Load with a daily shape, lower weekends, a response to temperature, and noise of standard deviation 1."""
    times = pd.date_range(start, pd.Timestamp(start) + pd.Timedelta(days=days), freq=freq, tz=zone, inclusive="left")
    random, hour = np.random.default_rng(seed), times.hour + times.minute / 60
    temperature = np.interp(
        np.linspace(0, 2 * days, len(times)), np.arange(2 * days + 1), random.normal(10, 5, 2 * days + 1)
    )
    load = 100 + 20 * np.sin(2 * np.pi * hour / 24) - 15 * (times.day_of_week >= 5) + 2 * temperature
    return pd.DataFrame({"load": load + random.normal(size=len(times)), "temperature": temperature}, times)


@pytest.fixture(scope="session")
def simulate():
    return simulated_load


@pytest.fixture
def table():
    return simulated_load()


@pytest.fixture(scope="session")
def fit():
    """Fit a forecaster of one briefly trained network."""

    def quickly(table, target="load", validation=None, **settings):
        return Forecaster(target, **{"members": 1, "epochs": 2} | settings).fit(table, validation)

    return quickly


@pytest.fixture(scope="session")
def fitted():
    """A forecaster that has learnt the first eight weeks of `table`, up to 2024-02-25."""
    forecaster = Forecaster("load", known="temperature", quantiles=(0.1, 0.5, 0.9), holidays="US", members=4)
    return forecaster.fit(simulated_load()[:"2024-02-25"])
