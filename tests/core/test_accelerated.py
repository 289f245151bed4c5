import dense
import numpy as np
import pytest
from numpy.testing import assert_allclose
from problems import assert_follows, random_problem, related_datasets

from regretopt import regret_optimal
from regretopt.core.solver import accelerated


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize("start", ["local", "mean"])
def test_every_iterate_equals_equations_18_to_20(seed, start):
    datasets, settings = random_problem(seed)
    run = accelerated(datasets, start=start, **settings)
    local, weights = dense.algorithm_1(datasets, settings.pop("kappa"), settings.pop("eta"))
    first = local if start == "local" else np.tile(local.mean(axis=0), (len(local), 1))
    iterates = dense.algorithm_3(datasets, local, first, **settings)
    assert_follows(run, datasets, weights, iterates, settings["lam"], settings["beta"])


def both_algorithms(datasets, **settings):
    runs = (method(datasets, weighting="uniform", **settings) for method in (regret_optimal, accelerated))
    return [np.array([run.iterate(t) for t in range(run.steps + 1)]) for run in runs]


@pytest.mark.parametrize("seed", range(20))
def test_theorem_7_equal_weights_give_the_same_combined_model(seed):
    datasets, settings = random_problem(seed)
    exact, heuristic = both_algorithms(datasets, **settings)
    assert_allclose(heuristic.mean(axis=1), exact.mean(axis=1), atol=1e-10)


@pytest.mark.parametrize("seed", range(10))
def test_theorem_7_the_agents_agree_only_without_lambda_or_with_equal_local_models(seed):
    datasets = related_datasets(np.random.default_rng(seed), [8, 5, 12], 4)
    assert_allclose(*both_algorithms(datasets, lam=0, steps=5), atol=1e-10)
    assert_allclose(*both_algorithms([datasets[0]] * 3, lam=1, steps=5), atol=1e-10)
    assert np.abs(np.subtract(*both_algorithms(datasets, lam=1, steps=5))).max() > 0.01


def test_an_unknown_start_is_refused():
    with pytest.raises(ValueError, match="start is 'zero'"):
        accelerated([(np.eye(2), np.ones(2))], start="zero")
