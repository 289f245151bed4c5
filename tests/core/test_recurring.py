import numpy as np
import pytest
from sklearn.linear_model import Ridge

from regretopt import Summary
from regretopt.core.recurring import PENALTY, Evidence

COEF = np.array([1.0, -1.0])


def linear(rng, rows, shift=0.0):
    U = rng.standard_normal((rows, 2))
    return U, U @ COEF + shift + rng.standard_normal(rows)


def after(rounds, rows, shifts, source_rows=100):
    rng, evidence = np.random.default_rng(0), Evidence.none(1 + len(shifts))
    for _ in range(rounds):
        target, sources = linear(rng, rows), [Summary.from_arrays(*linear(rng, source_rows, s)) for s in shifts]
        evidence = evidence.after(*target, sources)
    return evidence, [Summary.from_arrays(*target), *sources]


def test_scores_are_errors_on_the_target_over_its_own_left_out_error():
    rng = np.random.default_rng(1)
    (U, y), source = linear(rng, 12), linear(rng, 50)
    left_out = [Ridge(PENALTY).fit(np.delete(U, j, 0), np.delete(y, j)).predict(U[[j]])[0] for j in range(12)]
    ratio = np.mean((Ridge(PENALTY).fit(*source).predict(U) - y) ** 2) / np.mean((left_out - y) ** 2)
    evidence = Evidence.none(3).after(U, y, [Summary.from_arrays(*source), None])
    np.testing.assert_allclose(evidence.log_ratios, [0, 12 * np.log(ratio), 0])
    assert evidence.rows.tolist() == [12, 12, 0]


def test_a_long_target_tolerates_less_bias_than_a_short_one():
    short, long = (after(5, rows, [0, 0.7, 10], source_rows=2000)[0].weights for rows in (15, 2000))
    assert short[2] > 0.1 and long[2] == 0
    assert short[3] == long[3] == 0 and min(short[1], long[1]) > 0.2


def test_size_alone_does_not_dominate():
    evidence, summaries = after(5, 20, [0], source_rows=100_000)
    coef, intercept, shares = evidence.pool(summaries)
    assert shares[0] > 0.15 and shares.sum() == pytest.approx(1)
    np.testing.assert_allclose([*coef, intercept], [*COEF, 0], atol=0.15)


def test_sources_serve_a_round_in_which_the_target_has_no_rows():
    evidence, summaries = after(3, 20, [0, 10], source_rows=5000)
    coef, intercept, shares = evidence.pool([None, *summaries[1:]])
    assert shares.tolist() == [0, 1, 0]
    np.testing.assert_allclose([*coef, intercept], [*COEF, 0], atol=0.06)
