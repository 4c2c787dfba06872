"""Files written by release 0.1.0 must open, and predict the same, in every later release. Never write them again."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ranvier as rv

FOLDER = Path(__file__).parent
TABLE = np.sin(np.arange(12.0) ** 2).reshape(4, 3)
RECORDS = [np.sin(np.arange(2.0 * length) ** 2 + length).reshape(length, 2) for length in (20, 24, 31)]
FRAMES = [pd.DataFrame(record, np.arange(len(record)) / 1250, ["ib", "ia"]) for record in RECORDS]
CALLS = {
    "MLPClassifier": ("predict_proba", TABLE),
    "MLPRegressor": ("predict", TABLE),
    "Perceptron": ("decision_function", TABLE),
    "SequenceClassifier": ("predict_proba", RECORDS),
    "SequenceRegressor": ("predict", RECORDS),
    "WaveformClassifier": ("predict_proba", FRAMES),
}


@pytest.mark.parametrize("kind", CALLS)
def test_a_stored_estimator_predicts_as_it_did(kind):
    expected = json.loads((FOLDER / "estimators.json").read_text())[kind]
    estimator, (method, x) = rv.load(FOLDER / f"{kind}.safetensors"), CALLS[kind]
    assert type(estimator).__name__ == kind
    np.testing.assert_allclose(getattr(estimator, method)(x), expected["outputs"], rtol=1e-4, atol=1e-5)
    if "labels" in expected:
        assert estimator.predict(x).tolist() == expected["labels"]
