"""Forecasting load, solar and wind."""

from ranvier.power.forecasting.clock import time_step
from ranvier.power.forecasting.forecaster import Forecaster
from ranvier.power.forecasting.plotting import plot_forecast
from ranvier.power.forecasting.report import FitReport
from ranvier.power.forecasting.scoring import score

__all__ = ["FitReport", "Forecaster", "plot_forecast", "score", "time_step"]
