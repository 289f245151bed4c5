import tracemalloc
from dataclasses import replace

import dense
import numpy as np
import pytest
from numpy.testing import assert_allclose
from problems import assert_follows, random_problem, related_datasets

from regretopt import Summary, regret_optimal
from regretopt.features.network import RandomNetwork


@pytest.mark.parametrize("seed", range(60))
@pytest.mark.parametrize("summarised", [(), (0, 2), range(5)], ids=["arrays", "mixed", "summaries"])
def test_every_iterate_equals_the_dense_recursion(seed, summarised):
    datasets, settings = random_problem(seed)
    given = [Summary.from_arrays(*data) if i in summarised else data for i, data in enumerate(datasets)]
    run = regret_optimal(given, **settings)
    local, weights = dense.algorithm_1(datasets, settings.pop("kappa"), settings.pop("eta"))
    iterates = dense.algorithm_2(datasets, local, weights, **settings)
    assert_allclose(run.local_coefs, local, atol=1e-9)
    assert_follows(run, datasets, weights, iterates, settings["lam"], settings["beta"])
    assert run.energy == pytest.approx(dense.optimal_cost(datasets, local, weights, **settings), rel=1e-9, abs=1e-9)


@pytest.mark.parametrize("seed", range(20))
def test_theorem_2_no_perturbed_trajectory_has_less_energy(seed):
    datasets, settings = random_problem(seed)
    run, rng = regret_optimal(datasets, **settings), np.random.default_rng(seed)
    iterates = np.array([run.iterate(t) for t in range(run.steps + 1)])
    for size in [1e-4, 1e-2, 1.0] * 5:
        change = rng.normal(0, size, iterates.shape)
        change[0] = 0
        for sign in (1, -1):
            other = dense.energy(datasets, run.weights, iterates + sign * change, settings["lam"], settings["beta"])
            assert other > run.energy


@pytest.mark.parametrize("rows", [(2, 3), (20, 30)])
def test_free_steps_make_the_shortest_move_to_the_least_loss(rows):
    datasets = [(U[:, [0, 1, 2, 3, 4, 5, 0]], y) for U, y in related_datasets(np.random.default_rng(0), rows, 6)]
    run = regret_optimal(datasets, lam=0, beta=0, steps=4, weighting="uniform")
    U, y = (np.concatenate(part) for part in zip(*datasets, strict=True))
    blend = run.local_coefs.mean(axis=0)
    assert_allclose(run.coef, blend + np.linalg.pinv(U) @ (y - U @ blend), atol=1e-9)
    assert_allclose(run.iterate(1).mean(axis=0), 0.75 * blend + 0.25 * run.coef, atol=1e-9)
    assert run.regret == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize(("lam", "beta"), [(0, 1), (1e-12, 1), (1e-4, 1), (2, 1), (2, 0), (1e6, 1e-300)])
def test_a_million_steps_add_up(lam, beta):
    datasets = related_datasets(np.random.default_rng(1), [9, 9, 9], 4)
    run = regret_optimal(datasets, lam=lam, beta=beta, steps=10**6)
    cost = lam + beta
    for _ in range(10**6 - 1):
        cost = lam + beta * cost / (beta + cost)
    one_step = regret_optimal(datasets, lam=cost, beta=0, steps=1)
    assert_allclose(run.iterate(10**6), one_step.iterate(1), rtol=1e-9)
    assert_allclose(run.iterate(0), run.local_coefs, rtol=0)
    history = run.history([0, 999_999, 10**6])
    assert history.energy[-1] == pytest.approx(one_step.energy, rel=1e-9)
    assert history.loss[1] == pytest.approx(dense.loss(datasets, run.weights, run.iterate(999_999)), rel=1e-9)


@pytest.mark.parametrize("summarise", [False, True])
@pytest.mark.parametrize("rows", [(3, 2), (12, 3)])
def test_several_outputs_share_weights_and_are_otherwise_separate(summarise, rows):
    rng = np.random.default_rng(2)
    datasets = [(rng.normal(size=(n, 7)), rng.normal(size=(n, 3))) for n in rows]
    run = regret_optimal([Summary.from_arrays(*data) for data in datasets] if summarise else datasets, steps=3)
    each = [regret_optimal([(U, y[:, k]) for U, y in datasets], steps=3, weighting=run.weights) for k in range(3)]
    assert_allclose(run.iterate(2), np.stack([one.iterate(2) for one in each], axis=-1))
    for name in ("scores", "energy", "regret", "agent_regrets"):
        assert_allclose(getattr(run, name), sum(getattr(one, name) for one in each))
    assert_allclose(run.history().energy, sum(one.history().energy for one in each))


def test_a_dataset_of_zero_weight_changes_nothing_and_never_moves():
    datasets = related_datasets(np.random.default_rng(3), [20, 20], 5)
    hostile = (datasets[0][0] * 1e100, datasets[0][1] * 1e120)
    run = regret_optimal([*datasets, hostile], steps=2)
    assert run.weights[2] == 0 and run.agent_regrets[2] == 0
    assert_allclose(run.coef, regret_optimal(datasets, steps=2).coef, rtol=1e-13)
    assert_allclose(run.iterate(2)[2], run.local_coefs[2], rtol=0)


def test_float32_features_are_upcast_before_they_are_multiplied():
    narrow = [(np.float32(U + 100), y) for U, y in related_datasets(np.random.default_rng(4), [50, 3], 6)]
    assert_allclose(regret_optimal(narrow).coef, regret_optimal([(np.float64(U), y) for U, y in narrow]).coef, 1e-12)


def test_very_wide_data_need_no_square_matrix():
    datasets = related_datasets(np.random.default_rng(5), [10, 10, 10], 20_000)
    tracemalloc.start()
    run = regret_optimal(datasets, kappa=0, lam=0, beta=0, weighting="uniform")
    regret, peak = run.regret, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6  # a p×p matrix would take 3.2 GB
    assert regret == pytest.approx(0, abs=1e-12)
    assert_allclose(datasets[1][0] @ run.coef, datasets[1][1], atol=1e-8)


def test_many_small_datasets_are_pooled_in_batches():
    datasets = related_datasets(np.random.default_rng(6), [5] * 1000, 6)
    run = regret_optimal(datasets, lam=0, beta=0, weighting="uniform")
    U, y = (np.concatenate(part) for part in zip(*datasets, strict=True))
    assert_allclose(run.coef, np.linalg.lstsq(U, y)[0])
    assert_allclose(run.scores, np.mean((run.local_coefs @ datasets[0][0].T - datasets[0][1]) ** 2, axis=1))


def test_a_run_does_not_depend_on_what_later_happens_to_the_arrays():
    datasets = related_datasets(np.random.default_rng(7), [4], 9)
    run = regret_optimal(datasets)
    before = run.regret, run.history().loss[0]
    datasets[0][0][:], datasets[0][1][:] = 0, 0
    assert (run.regret, run.history().loss[0]) == before


GOOD = (np.eye(3), np.ones(3))


@pytest.mark.parametrize(
    ("datasets", "settings", "message"),
    [
        ([], {}, "datasets is empty"),
        (GOOD, {}, "lone pair"),
        ([GOOD, (np.eye(2), np.ones(2))], {}, r"datasets\[1\] has \(features, outputs\) \(2,\)"),
        ([GOOD, (np.full((1, 3), np.nan), [1])], {}, r"datasets\[1\]: U\[0, 0\] is nan"),
        ([(np.eye(3), [1, np.inf, 1])], {}, r"datasets\[0\]: y\[1\] is inf"),
        ([(np.empty((0, 3)), [])], {}, r"datasets\[0\]: U has shape"),
        ([GOOD], {"kappa": -1}, "kappa is -1"),
        ([GOOD], {"eta": 0}, "eta is 0"),
        ([GOOD], {"lam": np.nan}, "lam is nan"),
        ([GOOD], {"beta": "1"}, "beta is '1'"),
        ([GOOD], {"steps": 1.5}, "steps is 1.5"),
        ([GOOD], {"weighting": "best"}, "weighting is 'best'"),
        ([GOOD], {"weighting": [1, 1]}, "one weight for each dataset"),
    ],
)
def test_bad_input_is_named(datasets, settings, message):
    with pytest.raises(ValueError, match=message):
        regret_optimal(datasets, **settings)


@pytest.mark.parametrize("t", [-1, 4, 0.5, np.nan])
def test_a_step_outside_the_run_is_refused(t):
    with pytest.raises(ValueError, match="from 0 to 3"):
        regret_optimal([GOOD], steps=3).iterate(t)


def test_summaries_of_different_feature_maps_are_refused():
    plain = Summary.from_arrays(*GOOD)
    one, same, other = (replace(plain, features=RandomNetwork.draw(2, 3, seed=seed)) for seed in (0, 0, 1))
    assert_allclose(regret_optimal([one, same, plain]).coef, regret_optimal([GOOD] * 3).coef)
    with pytest.raises(ValueError, match=r"datasets\[0\] and datasets\[1\] \(Oslo\) were summarised with different"):
        regret_optimal([one, replace(other, name="Oslo")])
