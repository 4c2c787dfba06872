"""State estimation: from measurements to the states that no sensor gives."""

from ranvier.power.estimation.estimator import StateEstimator, StateStream

__all__ = ["StateEstimator", "StateStream"]
