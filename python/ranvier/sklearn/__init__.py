"""Estimators with scikit-learn's interface: they clone, pickle, and work in pipelines and searches."""

from ranvier._extras import needs

with needs("scikit-learn"):
    from ranvier.sklearn.mlp import MLPClassifier, MLPRegressor
    from ranvier.sklearn.perceptron import Perceptron
    from ranvier.sklearn.sequence import SequenceClassifier, SequenceRegressor

__all__ = ["MLPClassifier", "MLPRegressor", "Perceptron", "SequenceClassifier", "SequenceRegressor"]
