"""Made-up grouped data for the learner's tests."""

import numpy as np

SLOPES = np.array([2.0, -1.0, 0.5, 0.0])


def response(X):
    return X[:, :4] @ SLOPES + np.sin(2 * X[:, 0])


def grouped(target_rows=20, sources=4, rows=80, noise=0.5, seed=0):
    """(X, y, labels): the target "home" first, then sources "s0", "s1", … that share its response."""
    rng = np.random.default_rng(seed)
    labels = np.array(["home"] * target_rows + [f"s{k}" for k in range(sources) for _ in range(rows)])
    X = rng.standard_normal((len(labels), 4))
    return X, response(X) + noise * rng.standard_normal(len(X)), labels


def fresh(rows=300, seed=99):
    return np.random.default_rng(seed).standard_normal((rows, 4))


def error(model):
    """The mean squared error against the noiseless response."""
    return np.mean((model.predict(fresh()) - response(fresh())) ** 2)
