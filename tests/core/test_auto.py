import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from regretopt import Summary, regret_optimal
from regretopt.core.auto import fit_target
from regretopt.core.auto_frame import Frame
from regretopt.core.auto_prior import Population, learn_population
from regretopt.core.auto_steps import Root, Steps
from regretopt.core.auto_target import SAMPLE_ROWS, Target


def linear(rng, rows, coef, noise=1.0):
    U = rng.standard_normal((rows, len(coef)))
    return U, U @ coef + noise * rng.standard_normal(rows)


def auto_fit(U, y, sources=(), **settings):
    summaries = [Summary.from_arrays(*source) for source in sources]
    return fit_target(Target.from_arrays(U, y), summaries, np.ones(U.shape[1], int), **settings)


def standard_rows(U, y, weight=None):
    target = Target.from_arrays(U, y, weight)
    return Frame.of([target.summary], np.zeros(U.shape[1], int), True).rows(target)


@pytest.mark.parametrize("n", [6, 40])
@pytest.mark.parametrize("intercept", [False, True])
def test_steps_and_left_out_residuals_equal_refits(n, intercept):
    rng = np.random.default_rng(n)
    rows = standard_rows(*linear(rng, n, np.ones(9)), rng.uniform(0.5, 2, n))
    metric = rng.uniform(0.5, 2, 10)
    starts = np.zeros((n, 10)) if intercept else rng.standard_normal((n, 10))
    penalty = np.diag(1 / (0.7 * metric))
    penalty[0, 0] *= not intercept

    def refit(keep, start):
        U, y = rows.U[keep], rows.y[keep]
        return start + np.linalg.solve(U.T @ U + penalty, U.T @ (y - U @ start))

    coefs, residuals = Steps(Root.of(rows, intercept), metric).take(np.array([0.7]), starts[0], starts)
    np.testing.assert_allclose(coefs[0, 1:], refit(np.arange(n), starts[0])[1:], atol=1e-10)
    expected = [rows.y[j] - rows.U[j] @ refit(np.arange(n) != j, starts[j]) for j in range(n)]
    np.testing.assert_allclose(residuals[0], expected, atol=1e-9)


def test_misfits_equal_the_least_penalised_loss():
    rng = np.random.default_rng(0)
    rows, starts = standard_rows(*linear(rng, 12, np.ones(3))), rng.standard_normal((2, 4))

    def least(keep, start):
        U, r = rows.U[keep], rows.y[keep] - rows.U[keep] @ start
        return r @ np.linalg.solve(np.eye(len(r)) + 0.3 * U @ U.T, r)

    total, without = Steps(Root.of(rows, False), np.ones(4)).misfits(0.3, starts)
    np.testing.assert_allclose(total, [least(np.arange(12), start) for start in starts])
    np.testing.assert_allclose(without[5], [least(np.arange(12) != 5, start) for start in starts])


def test_the_step_is_the_papers_on_whitened_features():
    rng = np.random.default_rng(1)
    data, root = [linear(rng, 15, np.ones(4)) for _ in range(3)], rng.standard_normal((4, 4))
    run = regret_optimal([(U @ root, y) for U, y in data], kappa=1, eta=5, lam=2, beta=1, steps=1)
    moments = sum(w * np.c_[U, y].T @ np.c_[U, y] for w, (U, y) in zip(run.weights, data, strict=True))
    population = Population(np.zeros(4), root @ root.T, np.linalg.inv(root @ root.T), 1.0, 1.0)
    step = population.step(moments, root @ (run.weights @ run.local_coefs), 3 / (run.weights @ run.weights))
    np.testing.assert_allclose(step, root @ run.coef, rtol=1e-8)


def test_the_population_recovers_the_mean_the_spread_and_the_noise():
    rng = np.random.default_rng(2)
    mean, spread = np.array([1.0, -2.0, 0.5, 0.0]), np.array([0.0, 0.0, 0.0, 1.0])
    rows = [np.column_stack(linear(rng, 60, mean + spread * rng.standard_normal(4), 0.5)) for _ in range(200)]
    found = learn_population(np.array([z.T @ z for z in rows]), np.full(200, 60), np.zeros(4, int), False, 4)
    np.testing.assert_allclose(found.mean[:3], mean[:3], atol=0.02)
    np.testing.assert_allclose(found.covariance.diagonal(), spread**2, rtol=0.3, atol=0.01)
    assert found.noise == pytest.approx(0.25, rel=0.1)


def excess_errors(sources, trials=12):
    """The coefficients' mean squared errors with and without the sources, and the mean weights."""
    found = []
    for rng in map(np.random.default_rng, range(trials)):
        coef = 2 * rng.standard_normal(10) / np.sqrt(10)
        target = linear(rng, 30, coef)
        fits = auto_fit(*target, sources(rng, coef)), auto_fit(*target)
        found.append([*(np.sum((fit.coef - coef) ** 2) + fit.intercept**2 for fit in fits), *fits[0].weights])
    return np.mean(found, axis=0)


def test_similar_sources_help_and_misleading_ones_get_no_weight():
    helped, alone, *weights = excess_errors(lambda rng, coef: [linear(rng, 200, s * coef) for s in (1, -1, 1, -1)])
    assert helped < 0.4 * alone
    assert weights[2] + weights[4] < 0.01


@pytest.mark.parametrize("scale", [-1, 0, 1e6])
def test_one_huge_misleading_source_costs_little(scale):
    helped, alone, *_ = excess_errors(lambda rng, coef: [linear(rng, 15_000, scale * coef[::-1])])
    assert 1 + helped < 1.05 * (1 + alone)


def test_noiseless_sources_do_not_make_a_noisy_target_overfit():
    helped, alone, *_ = excess_errors(lambda rng, coef: [linear(rng, 200, coef, 0.0) for _ in range(3)])
    assert helped < 0.3 * alone


def test_a_long_target_gives_least_squares():
    rng = np.random.default_rng(4)
    U, y = linear(rng, 20 * SAMPLE_ROWS, np.array([1.0, -1.0, 0.1]))
    fit = auto_fit(U, y, [linear(rng, 100, np.array([2.0, 0.0, 0.0]))])
    np.testing.assert_allclose(fit.coef, np.linalg.lstsq(np.c_[U, np.ones(len(y))], y)[0][:3], atol=0.005)
    assert fit.error == pytest.approx(1, rel=0.03)


def test_the_targets_sample_does_not_depend_on_batches():
    U, y = linear(np.random.default_rng(5), 5000, np.ones(2))
    parts = [Target.from_arrays(U[a:b], y[a:b], first=a) for a, b in [(0, 7), (7, 3100), (3100, 5000)]]
    np.testing.assert_array_equal((parts[0] + parts[1] + parts[2]).U, Target.from_arrays(U, y).U)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 12), min_size=1, max_size=5), st.integers(1, 15), st.integers(0, 2**16))
def test_any_small_problem_gives_a_finite_model_that_follows_the_units_of_y(sizes, p, seed):
    rng = np.random.default_rng(seed)
    keep = rng.random(p) < 0.8
    data = [(np.maximum(rng.standard_normal((n, p)), 0) * keep, rng.standard_normal(n)) for n in sizes]
    fit = auto_fit(*data[0], data[1:])
    scaled = auto_fit(data[0][0], 1e3 * data[0][1], [(U, 1e3 * y) for U, y in data[1:]])
    assert fit.weights.min() >= 0
    assert fit.weights.sum() == pytest.approx(1)
    assert np.isfinite(fit.coef).all()
    np.testing.assert_allclose(scaled.coef / 1e3, fit.coef, rtol=1e-4, atol=1e-5)


def test_one_long_source_is_its_own_local_model():
    rng = np.random.default_rng(6)
    coef = rng.standard_normal(60)
    fit = auto_fit(*linear(rng, 20, coef), [linear(rng, 2000, coef)], rounds=8)
    assert np.sum((fit.coef - coef) ** 2) < 0.01 * np.sum(coef**2)
