import numpy as np
import pytest
from numpy.testing import assert_allclose
from problems import related_datasets

from regretopt import Summary, regret_optimal
from regretopt.core.audit import audit, energy_gradient, perturb
from regretopt.core.datasets import prepare

DATASETS = related_datasets(np.random.default_rng(0), [40, 5, 55], 8)


@pytest.mark.parametrize("kappa", [0, 1.5])
@pytest.mark.parametrize("outputs", [(), (2,)])
def test_the_gradient_equals_finite_differences(kappa, outputs):
    rng = np.random.default_rng(1)
    U, y = rng.normal(size=(16, 5)), rng.normal(size=(16, *outputs))

    def split(U, y):
        return [(U[:9], y[:9]), (U[9:12], y[9:12]), (U[12:], y[12:])]

    def solve(U, y):
        return regret_optimal(split(U, y), kappa=kappa, steps=3, weighting=[3, 2, 1])

    in_features, in_labels = energy_gradient(prepare(split(U, y)), solve(U, y), kappa)
    for _ in range(5):
        dU, dy = rng.normal(0, 1e-6, U.shape), rng.normal(0, 1e-6, y.shape)
        difference = (solve(U + dU, y + dy).energy - solve(U - dU, y - dy).energy) / 2
        assert np.vdot(in_features, dU) + np.vdot(in_labels, dy) == pytest.approx(difference, rel=1e-5)


def test_a_perturbation_spends_exactly_its_budget():
    rng = np.random.default_rng(2)
    chosen, directions = np.array([3, 42, 99]), (rng.normal(size=(100, 8)), rng.normal(size=100))
    pairs = list(zip(perturb(prepare(DATASETS), chosen, directions, 0.25), DATASETS, strict=True))
    expected = 0.25 * np.isin(np.arange(100), chosen)
    assert_allclose(np.concatenate([np.linalg.norm(new[0] - old[0], axis=1) for new, old in pairs]), expected)
    assert_allclose(np.concatenate([np.abs(new[1] - old[1]) for new, old in pairs]), expected)


@pytest.mark.parametrize(("persistence", "rows"), [(0.015, 1), (0.29, 29), (1, 100)])
def test_theorem_4_the_adversary_beats_chance_and_stays_within_the_bound(persistence, rows):
    report = audit(DATASETS, persistence=persistence, severity=1e-5, eta=2)
    worst, bound = report.change("adversarial", "fixed").energy, report.sensitivity * report.size
    assert report.rows == rows
    assert 0.2 * bound < worst <= bound * 1.001
    for seed in range(5):
        chance = audit(DATASETS, persistence=persistence, severity=1e-5, eta=2, seed=seed)
        assert abs(chance.change("random", "fixed").energy) < worst


def test_the_adversary_beats_chance_far_outside_the_linear_regime():
    datasets = related_datasets(np.random.default_rng(3), [10, 10, 10], 60)
    for seed in range(3):
        report = audit(datasets, persistence=1, severity=5, seed=seed)
        assert report.change("adversarial", "fixed").energy > abs(report.change("random", "fixed").energy)


def test_recomputing_matters_only_where_the_weights_depend_on_the_data():
    scored, uniform = (
        audit(DATASETS, persistence=0.5, severity=0.3, eta=2, weighting=name) for name in ("corrected", "uniform")
    )
    for attack in ("random", "adversarial"):
        assert uniform.change(attack, "fixed").energy == pytest.approx(uniform.change(attack, "recomputed").energy)
        assert scored.change(attack, "fixed").energy != pytest.approx(scored.change(attack, "recomputed").energy)
        assert scored.change(attack, "fixed").predictions > 1e-3


def test_no_rows_altered_means_no_change():
    report = audit(DATASETS, persistence=0, severity=5)
    assert_allclose([(change.energy, change.predictions) for change in report.changes], 0, atol=1e-12)


@pytest.mark.parametrize(
    ("datasets", "persistence", "severity", "message"),
    [
        (DATASETS, 1.5, 1, "persistence is 1.5"),
        (DATASETS, 0.5, -1, "severity is -1"),
        ([Summary.from_arrays(*DATASETS[0])], 0.5, 1, "no rows to alter"),
    ],
)
def test_bad_input_is_named(datasets, persistence, severity, message):
    with pytest.raises(ValueError, match=message):
        audit(datasets, persistence=persistence, severity=severity)
