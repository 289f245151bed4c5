from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context

import dense
import numpy as np
import plain_pricer
import pytest

from regretopt.core.baselines import as_regression
from regretopt.core.descent import gradient_descent
from regretopt.core.solver import accelerated
from regretopt.paper import tables
from regretopt.paper.markets import EulerHeston
from regretopt.paper.report import Repeats

SMALL = replace(
    tables.EXPERIMENT_1,
    datasets=((EulerHeston(), 100), (EulerHeston(rate=0.5), 400), (EulerHeston(vol_of_vol=0.25), 30)),
    etas=(100,),
    similar=2,
    oracles=(200,),
)


def plain_price(sample, regression):
    training = [(paths.prices, paths.rate) for paths in sample.training]
    return plain_pricer.price(
        training, sample.pricing.prices, sample.features.weights, sample.features.biases, regression
    )


def ridge_on(indices, datasets):
    U, y = (np.concatenate(part) for part in zip(*[datasets[i] for i in indices], strict=True))
    return np.linalg.solve(U.T @ U + 2 * np.eye(U.shape[1]), U.T @ y)


def test_each_row_equals_a_plain_numpy_run_on_the_same_paths(monkeypatch):
    monkeypatch.setattr(tables, "UNITS", 60)
    prices = {record["method"]: record["price"] for record in tables.table(SMALL, Repeats(1, 3), 4000).records}
    sample = tables.draw_sample(SMALL, 4000, np.random.default_rng(3).spawn(1)[0])
    regressions = {
        **{f"LO-{i + 1}": partial(ridge_on, [i]) for i in range(3)},
        "MLO": lambda datasets: np.mean([ridge_on([i], datasets) for i in range(3)], axis=0),
        "JO": partial(ridge_on, [0, 1, 2]),
        "JO-1-2": partial(ridge_on, [0, 1]),
        "RO-100": partial(dense.regression, sign=+1),
        "RO-100-corrected": dense.regression,
    }
    # The engine decides in single precision, so a path on the boundary may stop at another date.
    for name, regression in regressions.items():
        assert prices[name] == pytest.approx(plain_price(sample, regression), rel=1e-3), name


@pytest.mark.parametrize("method", [accelerated, gradient_descent])
def test_the_other_methods_serve_as_the_regression(method, monkeypatch):
    monkeypatch.setattr(tables, "UNITS", 60)
    sample, regression = tables.draw_sample(SMALL, 4000, np.random.default_rng(0)), as_regression(method, steps=20)
    assert sample.price(regression, sample.training) == pytest.approx(plain_price(sample, regression), rel=1e-3)


def test_transfer_beats_the_target_alone_in_experiment_1():
    gains = []
    for rng in np.random.default_rng(0).spawn(12):
        sample = tables.draw_sample(tables.EXPERIMENT_1, 5000, rng)
        regression = tables.regret_optimal_regression(100, "as_published")
        gains.append(sample.price(regression, sample.training) / sample.price(regression, sample.training[:1]))
    assert np.mean(gains) == pytest.approx(1.09, abs=4 * np.std(gains) / np.sqrt(12))
    assert np.mean(gains) > 1.03


@pytest.mark.parametrize("experiment", [tables.EXPERIMENT_1, tables.EXPERIMENT_2])
def test_every_published_row_is_run(experiment):
    training = [None] * len(experiment.datasets)
    names = [name for name, _, _ in tables._rows(experiment, training, np.random.default_rng(0))]
    assert names == [*experiment.published, *(f"RO-{eta}-corrected" for eta in experiment.etas)]


def test_another_process_gives_the_same_table():
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as executor:
        elsewhere = tables.table(SMALL, Repeats(2, executor=executor), 500)
    assert elsewhere.summary == tables.table(SMALL, Repeats(2), 500).summary
