"""Classifying records of voltages and currents."""

from ranvier.power.waveforms.classifier import WaveformClassifier

__all__ = ["WaveformClassifier"]
