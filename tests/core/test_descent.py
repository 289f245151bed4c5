import dense
import numpy as np
import pytest
from numpy.testing import assert_allclose
from problems import assert_follows, random_problem, related_datasets

from regretopt import regret_optimal
from regretopt.core.descent import gradient_descent


def literal_descent(datasets, local, weights, rate, steps):
    P, S, _ = dense.terminal_conditions(datasets, weights)
    iterates = [local.ravel()]
    for _ in range(steps):
        iterates.append(iterates[-1] - rate * 2 * (P @ iterates[-1] + S))
    return np.reshape(iterates, (steps + 1, *local.shape))


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("rate", [None, 1e-7, 1e6])
def test_every_iterate_equals_the_literal_loop(seed, rate):
    datasets, settings = random_problem(seed)
    settings["steps"] *= 5
    run = gradient_descent(datasets, learning_rate=rate, cap=True, **settings)
    local, weights = dense.algorithm_1(datasets, settings["kappa"], settings["eta"])
    iterates = literal_descent(datasets, local, weights, run.learning_rate, run.steps)
    assert_follows(run, datasets, weights, iterates, settings["lam"], settings["beta"])
    regrets = dense.agent_regrets(iterates, settings["lam"], settings["beta"])
    assert run.agent_regrets.sum() == pytest.approx(regrets.sum(), rel=1e-6, abs=1e-20)
    assert run.capped == (rate == 1e6)
    assert run.energy >= regret_optimal(datasets, **settings).energy - 1e-12


def test_the_cap_sits_just_below_where_descent_diverges():
    datasets = related_datasets(np.random.default_rng(0), [20, 10], 4)
    run = gradient_descent(datasets, learning_rate=1.0, cap=True, steps=2000)
    beyond = literal_descent(datasets, run.local_coefs, run.weights, 1.02 * run.learning_rate, 2000)
    assert run.loss == pytest.approx(dense.least_loss(datasets, run.weights))
    assert dense.loss(datasets, run.weights, beyond[-1]) > 1e6 * run.loss
    with pytest.raises(ValueError, match="learning_rate is 1, but descent on these data diverges"):
        gradient_descent(datasets, learning_rate=1.0)


def test_several_outputs_descend_separately():
    rng = np.random.default_rng(1)
    datasets = [(rng.normal(size=(n, 4)), rng.normal(size=(n, 2))) for n in (9, 3)]
    settings = {"steps": 7, "lam": 1, "weighting": [2, 1]}
    run = gradient_descent(datasets, **settings)
    each = [gradient_descent([(U, y[:, k]) for U, y in datasets], **settings) for k in range(2)]
    assert_allclose(run.iterate(3), np.stack([one.iterate(3) for one in each], axis=-1))
    assert_allclose(run.history().energy, sum(one.history().energy for one in each))


def test_features_that_are_all_zero_leave_nothing_to_descend():
    run = gradient_descent([(np.zeros((3, 2)), np.ones(3))], steps=2)
    assert_allclose(run.coef, 0)
    assert_allclose(run.history().energy, 3)
