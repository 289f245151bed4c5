import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from problems import related_datasets
from sklearn.linear_model import Ridge

from regretopt import Summary, regret_optimal
from regretopt.core.baselines import as_regression, joint, local, mean_of_locals

DATASETS = related_datasets(np.random.default_rng(0), [20, 3, 9, 2], 6)


def ridge_on(*indices):
    U, y = (np.concatenate(part) for part in zip(*[DATASETS[i] for i in indices], strict=True))
    return Ridge(alpha=0.7, fit_intercept=False).fit(U, y).coef_


@pytest.mark.parametrize("given", [DATASETS, [Summary.from_arrays(*data) for data in DATASETS]])
def test_baselines_equal_scikit_learn(given):
    assert_allclose(local(given, kappa=0.7), ridge_on(0))
    assert_allclose(local(given, index=1, kappa=0.7), ridge_on(1))
    assert_allclose(mean_of_locals(given, kappa=0.7), np.mean([ridge_on(i) for i in range(4)], axis=0))
    assert_allclose(joint(given, kappa=0.7), ridge_on(0, 1, 2, 3))
    assert_allclose(joint(given, subset=[1, 3], kappa=0.7), ridge_on(1, 3))


def test_a_regression_returns_coefficients_and_can_be_sent_to_another_process():
    exact, pooled = pickle.loads(pickle.dumps([as_regression(regret_optimal, eta=3), as_regression(joint, kappa=0.7)]))
    assert_allclose(exact(DATASETS), regret_optimal(DATASETS, eta=3).coef)
    assert_allclose(pooled(DATASETS), ridge_on(0, 1, 2, 3))


@pytest.mark.parametrize(
    ("method", "settings"),
    [(local, {"index": 4}), (local, {"index": 0.5}), (joint, {"subset": []}), (joint, {"subset": [1, 1]})],
)
def test_bad_positions_are_refused(method, settings):
    with pytest.raises(ValueError, match="from 0 to 3"):
        method(DATASETS, **settings)
