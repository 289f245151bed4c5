"""Random transfer problems, and the comparison of a run with stored iterates."""

import dense
import numpy as np
from numpy.testing import assert_allclose


def related_datasets(rng, rows, features, spread=0.3):
    """One dataset for each count of rows, with true coefficients `spread` apart."""
    truth = rng.normal(size=features)
    inputs = [rng.normal(0.3, 1, (n, features)) for n in rows]
    return [(U, U @ rng.normal(truth, spread) + rng.normal(0, 0.3, len(U))) for U in inputs]


def random_problem(seed):
    """Datasets and settings that cover N = 1, p > n, duplicate columns, and κ, λ or β of 0."""
    rng = np.random.default_rng(seed)
    datasets = related_datasets(rng, rng.integers(1, rng.choice([5, 30]), rng.integers(1, 6)), rng.integers(1, 14))
    if rng.random() < 0.3:
        datasets = [(np.column_stack([U, U[:, 0]]), y) for U, y in datasets]
    kappa, lam, beta, eta = 10 ** rng.uniform([-2, -3, -1, 0], [1, 1, 1, 2])
    lam, beta = [(lam, beta), (lam, beta), (0.0, beta), (lam + 0.1, 0.0)][seed % 4]
    kappa = kappa if seed % 3 else 0.0
    return datasets, {"kappa": kappa, "eta": eta, "lam": lam, "beta": beta, "steps": int(rng.integers(1, 9))}


def assert_follows(run, datasets, weights, iterates, lam, beta):
    """Everything that the run reports equals what the stored iterates give by the paper's definitions, to 1e-9."""

    def assert_close(got, expected):
        assert_allclose(got, expected, rtol=1e-9, atol=1e-9)

    energies = [dense.energy(datasets, weights, iterates[: t + 1], lam, beta) for t in range(len(iterates))]
    assert_close(run.weights, weights)
    assert_close([run.iterate(t) for t in range(len(iterates))], iterates)
    assert_close(run.coef, weights @ iterates[-1])
    assert_close(run.loss, dense.loss(datasets, weights, iterates[-1]))
    assert_close(run.agent_regrets, dense.agent_regrets(iterates, lam, beta))
    assert_close(run.energy, energies[-1])
    assert_close(run.regret, energies[-1] - dense.least_loss(datasets, weights))
    assert_close(run.history().loss, [dense.loss(datasets, weights, iterate) for iterate in iterates])
    assert_close(run.history().energy, energies)
