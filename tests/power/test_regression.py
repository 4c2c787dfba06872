import numpy as np
from sklearn.linear_model import LinearRegression

from ranvier.power._regression import Effort, Regression, held_out_folds

EFFORT = Effort(units=16, updates=600)


def test_runs_are_held_out_whole_when_they_balance_and_in_stretches_otherwise():
    assert held_out_folds([2, 3, 2, 1], 3).tolist() == [0, 0, 1, 1, 1, 2, 2, 0]
    assert held_out_folds([15, 1], 2).tolist() == [0, 0, 1, 1] * 4


def test_a_linear_problem_gets_least_squares_and_no_network():
    random = np.random.default_rng(0)
    x = random.normal(size=(900, 4))
    y = x @ random.normal(size=(4, 2)) + 1 + random.normal(0, 0.1, (900, 2))
    regression, _ = Regression.fit(x, y, held_out_folds([900], 3), EFFORT, seed=0)
    assert regression.networks is None
    np.testing.assert_allclose(regression.predict(x), LinearRegression().fit(x, y).predict(x), atol=0.01)


def test_networks_serve_only_the_target_that_bends():
    random = np.random.default_rng(0)
    x = random.uniform(-1.7, 1.7, (900, 2))
    clean = np.column_stack([x[:, 0] * x[:, 1], x[:, 0]])
    y = clean + random.normal(0, 0.05, clean.shape)
    y[::7] = np.nan
    regression, held_out = Regression.fit(x, y, held_out_folds([900], 3), EFFORT, seed=0)
    assert regression.gain[1] == 0
    assert abs(regression.predict(x) - clean).mean() < 0.03
    assert abs(held_out - clean).mean() < 0.04
