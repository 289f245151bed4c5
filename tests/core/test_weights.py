import dense
import numpy as np
import pytest
from numpy.testing import assert_allclose
from problems import related_datasets
from scipy.optimize import minimize
from scipy.special import rel_entr

from regretopt import regret_optimal
from regretopt.core.weights import sharing_weights


@pytest.mark.parametrize("seed", range(15))
def test_theorem_1_the_corrected_weights_minimise_equation_12(seed):
    rng = np.random.default_rng(seed)
    eta = rng.uniform(0.5, 3)
    scores = np.concatenate([[1.0, 1.0 + eta / 2], rng.uniform(0.5, 4, 4)])
    prior = np.maximum(scores[0] + eta - scores, 0)
    shared = prior > 0

    def objective(weights):
        return weights @ scores[shared] + eta * rel_entr(weights, prior[shared] / prior.sum()).sum()

    best = minimize(
        objective,
        np.full(shared.sum(), 1 / shared.sum()),
        method="SLSQP",
        bounds=[(1e-12, 1)] * shared.sum(),
        constraints={"type": "eq", "fun": lambda weights: weights.sum() - 1},
        tol=1e-14,
    )
    weights = sharing_weights(scores, eta)
    assert_allclose(weights[shared], best.x, atol=1e-5)
    assert not weights[~shared].any()
    assert objective(sharing_weights(scores, eta, "as_published")[shared]) > best.fun + 1e-3


def test_as_published_is_equation_13():
    datasets = related_datasets(np.random.default_rng(0), [15, 8, 30, 3], 5)
    run = regret_optimal(datasets, kappa=1, eta=2, weighting="as_published")
    assert_allclose(run.weights, dense.algorithm_1(datasets, 1, 2, sign=+1)[1])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("scores", "eta", "weighting", "expected"),
    [
        ([1e6, 1e6, 1e9], 1, "corrected", [0.5, 0.5, 0]),
        ([1e6, 1e6, 1e9], 1, "as_published", [0.5, 0.5, 0]),
        ([1e6, 1, 1e300], 1e-3, "corrected", [0, 1, 0]),
        ([1e6, 1, 1e300], 1e-3, "as_published", [1, 0, 0]),
        ([1e300, 0, 0], 1e-300, "corrected", [0, 0.5, 0.5]),
        ([1, 5], np.inf, "corrected", [0.5, 0.5]),
        ([1, 1e9], 1, "uniform", [0.5, 0.5]),
        ([1, 2, 3], 1, [3, 0, 1], [0.75, 0, 0.25]),
    ],
)
def test_extreme_scores_and_fixed_weights(scores, eta, weighting, expected):
    assert_allclose(sharing_weights(np.array(scores, dtype=float), eta, weighting), expected)
