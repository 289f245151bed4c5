import dense
import numpy as np
import pytest
from problems import random_problem, related_datasets

from regretopt.core.gaps import acceleration_gaps


@pytest.mark.parametrize("seed", range(16))
def test_gaps_equal_those_of_the_literal_algorithms(seed):
    datasets, settings = random_problem(seed)
    gaps = acceleration_gaps(datasets, **settings)
    local, weights = dense.algorithm_1(datasets, settings.pop("kappa"), settings.pop("eta"))
    exact = dense.algorithm_2(datasets, local, weights, **settings)
    heuristic = dense.algorithm_3(datasets, local, local, **settings)
    least, more = (
        dense.energy(datasets, weights, run, settings["lam"], settings["beta"]) for run in (exact, heuristic)
    )
    increments = np.linalg.norm(np.diff(exact - heuristic, axis=0), axis=(1, 2)).sum()
    assert (gaps.energy, gaps.increments) == pytest.approx((more - least, increments), abs=1e-8)


def test_theorem_5_the_gaps_vanish_with_the_imbalance():
    datasets = related_datasets(np.random.default_rng(0), [10, 12, 8], 5)
    none, small, double = (
        acceleration_gaps(datasets, lam=0, steps=6, weighting=[1 + tilt, 1, 1 - tilt]) for tilt in (0, 1e-3, 2e-3)
    )
    assert (none.energy, none.increments) == pytest.approx((0, 0), abs=1e-12)
    assert double.imbalance == pytest.approx(2e-3 / 3)
    assert double.increments / small.increments == pytest.approx(2, rel=0.01)
    assert double.energy / small.energy == pytest.approx(4, rel=0.01)  # second order, since Algorithm 2 is a minimum
