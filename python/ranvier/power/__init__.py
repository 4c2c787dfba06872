"""Tools for power systems: forecasting, classification, state estimation, monitoring, and their file readers."""

from ranvier._extras import needs

with needs("pandas scikit-learn joblib holidays matplotlib comtrade charset-normalizer typer python-calamine pyarrow"):
    pass

__all__ = [
]
