import math

import numpy as np
import plain_pricer
import pytest
from numpy.testing import assert_allclose
from scipy.stats import ks_2samp

from regretopt.paper.markets import EulerHeston, VolterraHeston
from regretopt.paper.tables import TIMES


def test_euler_heston_has_the_law_of_the_plain_scheme():
    rng = np.random.default_rng(0)
    ours = EulerHeston(0.5, 0.25, 0.005).paths(TIMES, 30_000, rng).prices[:, -1]
    plain = plain_pricer.heston_prices(30_000, rng, 0.5, 0.25, 0.005)[:, -1]
    assert ks_2samp(ours.max(axis=1), plain.max(axis=1)).pvalue > 1e-3
    assert ours.mean() == pytest.approx(100 * (1 + 0.4 / 3) ** 9, abs=4 * ours.std() / math.sqrt(ours.size))


def test_the_volterra_scheme_equals_its_sum_written_out():
    prices = VolterraHeston(EulerHeston()).paths(TIMES, 1, np.random.default_rng(1)).prices[0, :, 0]
    dt, normals = 1 / 30, np.random.default_rng(1).standard_normal((90, 2, 2))[:, :, 0]
    dW, dB = math.sqrt(dt) * normals[:, 0], math.sqrt(dt) * normals @ [-0.3, math.sqrt(0.91)]
    v, logs = [0.01], [math.log(100)]
    for k in range(90):
        logs.append(logs[k] + (0.05 - 0.1 - v[k] / 2) * dt + math.sqrt(v[k]) * dW[k])
        terms = [
            ((k + 1 - j) * dt) ** -0.4 * (2 * (0.01 - v[j]) * dt + 0.2 * v[j] ** 0.5 * dB[j]) for j in range(k + 1)
        ]
        v.append(max(0.01 + sum(terms) / math.gamma(0.6), 0))
    assert_allclose(prices, np.exp(logs[::10]))


def test_rough_prices_grow_at_the_rate_less_the_dividends():
    last = VolterraHeston(EulerHeston()).paths(TIMES, 5000, np.random.default_rng(2)).prices[:, -1]
    assert last.shape == (5000, 2)
    assert last.mean() == pytest.approx(100 * math.exp(-0.15), abs=4 * last.std() / math.sqrt(last.size))
