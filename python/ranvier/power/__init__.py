"""Tools for power systems: forecasting, classification, state estimation, monitoring, and their file readers."""

import importlib
from typing import TYPE_CHECKING, Any

from ranvier._extras import needs

PACKAGES = "pandas scikit-learn joblib holidays matplotlib comtrade charset-normalizer typer python-calamine pyarrow"

# Each name is imported on first use, so that reading a file does not wait for scikit-learn or matplotlib.
_MODULES = {
    "AnomalyDetector": "monitoring",
    "Fleet": "fleet",
    "Forecaster": "forecasting",
    "StateEstimator": "estimation",
    "WaveformClassifier": "waveforms",
    "plot_confusion": "waveforms.plots",
    "plot_forecast": "forecasting",
    "read_comtrade": "reading",
    "read_table": "reading",
    "score": "forecasting",
}

if TYPE_CHECKING:
    from ranvier.power.estimation import StateEstimator as StateEstimator
    from ranvier.power.fleet import Fleet as Fleet
    from ranvier.power.forecasting import Forecaster as Forecaster
    from ranvier.power.forecasting import plot_forecast as plot_forecast
    from ranvier.power.forecasting import score as score
    from ranvier.power.monitoring import AnomalyDetector as AnomalyDetector
    from ranvier.power.reading import read_comtrade as read_comtrade
    from ranvier.power.reading import read_table as read_table
    from ranvier.power.waveforms import WaveformClassifier as WaveformClassifier
    from ranvier.power.waveforms.plots import plot_confusion as plot_confusion
else:
    __all__ = list(_MODULES)

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        with needs(PACKAGES):
            return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
