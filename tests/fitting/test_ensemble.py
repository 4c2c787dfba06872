import numpy as np
import pytest

import ranvier as rv
from ranvier.fitting import Ensemble, member_seeds

X = np.random.default_rng(0).normal(size=(64, 3))
Y = X.sum(axis=1)


def members():
    return [rv.Sequential([rv.Dense(4, "tanh"), rv.Dense(1)], input_shape=(3,), seed=s) for s in member_seeds(0, 3)]


def test_members_train_as_they_would_alone_and_are_averaged():
    ensemble, alone = Ensemble(members()), members()
    histories = ensemble.fit(X, Y, epochs=3, each=lambda index: {"rows": slice(index, None)})
    for index, model in enumerate(alone):
        assert histories[index].loss == pytest.approx(model.fit(X[index:], Y[index:], epochs=3).loss, rel=1e-5)
    np.testing.assert_allclose(ensemble.predict(X), np.mean([model.predict(X) for model in alone], axis=0), atol=1e-5)


def test_an_error_in_one_member_stops_the_others():
    with pytest.raises(ValueError, match="rows"):
        Ensemble(members()).fit(X, Y, epochs=10**9, each=lambda index: {"y": Y[1:]} if index == 0 else {})


def test_a_record_holds_the_weights_and_no_optimizer_state():
    ensemble = Ensemble(members())
    ensemble.fit(X, Y, epochs=1)
    record = ensemble.to_record()
    assert len(record.arrays) == 3 * 4
    np.testing.assert_array_equal(Ensemble.from_record(record).predict_each(X), ensemble.predict_each(X))


def test_neighbouring_seeds_share_no_member():
    assert len({*member_seeds(0, 8), *member_seeds(1, 8)}) == 16
