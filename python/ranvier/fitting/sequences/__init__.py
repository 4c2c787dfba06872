"""Learning one label, or a few numbers, from each whole record of `(time, channels)`."""

from ranvier.fitting.sequences.batches import Sequences
from ranvier.fitting.sequences.blend import Blend
from ranvier.fitting.sequences.networks import Training
from ranvier.fitting.sequences.targets import Classes, Targets, Values

__all__ = ["Blend", "Classes", "Sequences", "Targets", "Training", "Values"]
