import numpy as np
from scipy.linalg import logm
from scipy.signal import hilbert
from sklearn.linear_model import Ridge

from ranvier.fitting.sequences import Classes, Sequences, filters, heads, summaries


def test_ridge_scores_equal_those_of_refitting_without_each_row():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(12, 5)), random.normal(size=(12, 2))
    left, singular, _ = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)
    x, y = left * singular, y - y.mean(axis=0)
    solution = list(heads._ridges(x, singular**2, y))[6]
    ridge = Ridge(heads.PENALTIES[6] * np.mean(singular**2))
    refitted = [ridge.fit(np.delete(x, row, 0), np.delete(y, row, 0)).predict(x[[row]])[0] for row in range(12)]
    np.testing.assert_allclose(solution.held_out, refitted, atol=1e-9)


def test_discriminant_scores_equal_those_of_refitting_without_each_row():
    x, codes = np.random.default_rng(1).normal(size=(11, 4)), np.arange(11) % 3

    def means_and_scatter(rows):
        means = np.array([x[rows][codes[rows] == code].mean(axis=0) for code in range(3)])
        residuals = x[rows] - means[codes[rows]]
        return means, residuals.T @ residuals

    penalty = heads.PENALTIES[6] * np.trace(means_and_scatter(np.arange(11))[1]) / 4
    solution = list(heads._discriminants(x, Classes(codes)))[6]
    for row in range(11):
        means, scatter = means_and_scatter(np.delete(np.arange(11), row))
        distances = np.diag((x[row] - means) @ np.linalg.solve(scatter + penalty * np.eye(4), (x[row] - means).T))
        np.testing.assert_allclose(solution.held_out[row], (distances.min() - distances) / 2, atol=1e-9)


def test_coupling_is_the_logarithm_of_the_analytic_covariance():
    x = np.random.default_rng(2).normal(size=(51, 2))
    analytic = hilbert(x - x.mean(axis=0), axis=0)
    expected = logm(analytic.T @ analytic.conj() / 51 + 1e-4 * np.eye(2))
    cross = np.sqrt(2) * expected[0, 1]
    wanted = [*x.mean(axis=0), *expected.diagonal().real, cross.real, cross.imag]
    np.testing.assert_allclose(summaries.coupling(x[None], 51)[0], wanted, atol=1e-9)


def test_outline_averages_across_the_edges_of_steps():
    np.testing.assert_allclose(summaries.outline(np.array([[[3.0], [6.0], [12.0]]]), 2), [[4, 10]])


def test_filters_equal_numpys_correlation_for_records_of_unequal_length():
    random = np.random.default_rng(3)
    records = [random.normal(size=(length, 1)).astype(np.float32) for length in (40, 3, 36, 41)]
    sequences = Sequences.of(records)
    model = filters.draw_filters([sequences] * 2, 128, random)
    pooled = filters.responses(model, [sequences] * 2).reshape(4, 3, -1)
    kernel, bias = model.weights["values_1.kernel"][:, 0, 5], model.weights["values_1.bias"][5]
    for record, found in zip(records, pooled[:, :, 5], strict=True):
        sums = np.correlate(np.pad(record[:, 0], 4), kernel) + bias
        np.testing.assert_allclose(found, [np.mean(sums > 0), np.sqrt(sums.clip(0).mean()), sums.max()], atol=1e-5)
