"""What the estimators and applications share: scaling, ensembles and the nesting of saved records."""

from ranvier.fitting.ensemble import Ensemble, member_seeds
from ranvier.fitting.records import nest, part
from ranvier.fitting.scaling import Scaler

__all__ = ["Ensemble", "Scaler", "member_seeds", "nest", "part"]
