"""Condition monitoring: alarms when equipment departs from its normal behaviour."""

from ranvier.power.monitoring.detector import AnomalyDetector, AnomalyStream, Verdict

__all__ = ["AnomalyDetector", "AnomalyStream", "Verdict"]
