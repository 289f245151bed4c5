"""Features learned on the sources and frozen: boosted trees and a random-feature ridge, fitted to all their rows.

Each model is fitted three times, leaving out a third of the sources, and the feature is the mean of the three. A
source's rows get the model that never saw them, so that the feature is as new to each source as it is to the target.
"""

from contextlib import nullcontext

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

from regretopt.core.auto_frame import squared_errors
from regretopt.core.ridge import solve_penalised
from regretopt.features import Chain, FeatureMap, Projection, Stack, Trees
from regretopt.learn.maps import network

_FOLDS = 3
_UNITS = 200
_RIDGE_ROWS = 20_000  # more would hardly change so few coefficients
_PENALTIES = 10.0 ** np.arange(-2, 4)
_THREADED_CELLS = 2e6  # on less data, the trees' threads cost more than they save
_BOOSTING = {
    "max_iter": 60,
    "learning_rate": 0.15,
    "max_leaf_nodes": 24,
    "max_features": 0.5,
    "max_bins": 63,
    "min_samples_leaf": 10,
    "l2_regularization": 10.0,
    "early_stopping": False,
}


def learn_shared(
    Z: np.ndarray, y: np.ndarray, weight: np.ndarray, groups: np.ndarray, seed: int
) -> tuple[FeatureMap, np.ndarray]:
    """A map to two features, the mean and the difference of the two models, and their held-out values on these rows.

    Z holds the sources' standardised inputs, y (n,) their labels, and `groups` their numbers, from 0.
    """
    rng, count = np.random.default_rng(seed), groups.max() + 1
    sizes = np.bincount(groups)
    fold = rng.permutation(count)[groups] % _FOLDS
    if np.bincount(fold, minlength=_FOLDS).max() > 0.6 * len(y) or count < 2 * _FOLDS:
        fold = rng.permutation(len(y)) % _FOLDS
    y, level_share = _levelled(y, groups, sizes)
    weight = weight / weight.mean()

    layer = network(Z.shape[1], _UNITS, "relu", rng)
    stretch = np.where(layer.blocks == 0, 1.0, np.sqrt(2 * Z.shape[1] / _UNITS))
    used = np.sort(rng.permutation(len(y))[:_RIDGE_ROWS]) if len(y) > _RIDGE_ROWS else np.arange(len(y))
    rows = _less_levels(np.column_stack([layer.transform(Z[used]) * stretch, y[used]]), groups[used], level_share)
    coefs = stretch * _ridge_by_fold(rows, weight[used], fold[used])
    by_fold = np.vstack([layer.transform(part) @ coefs.T for part in np.array_split(Z, 1 + len(Z) // 4096)])
    smooth = (by_fold - by_fold.mean(axis=0))[np.arange(len(y)), fold]

    labels = smooth + _less_levels((y - smooth)[:, None], groups, level_share)[:, 0]
    rough, models = np.empty(len(y)), []
    with threadpool_limits(1, "openmp") if Z.size < _THREADED_CELLS else nullcontext():
        for k in range(_FOLDS):
            seen = fold != k
            model = HistGradientBoostingRegressor(random_state=int(rng.integers(2**31)), **_BOOSTING)
            models.append(model.fit(Z[seen], labels[seen], None if np.ptp(weight) == 0 else weight[seen]))
            rough[~seen] = model.predict(Z[~seen])

    ridge = Chain((layer, Projection(coefs.mean(axis=0)[:, None])))
    mix = np.array([[0.5, 1.0], [0.5, -1.0]])
    learned = Chain((Stack((Trees.from_boosting(models), ridge)), Projection(mix)))
    held_out = np.column_stack([rough, smooth]) @ mix
    # The frozen map drops the models' constants, so the held-out values move to its level.
    sample = slice(None, None, 1 + len(y) // 1000)
    return learned, held_out + (learned.transform(Z[sample]) - held_out[sample]).mean(axis=0)


def _levelled(y: np.ndarray, groups: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Labels of unit spread in which no wild source dominates, and the share of each source's level to remove.

    A little of each level stays, since the inputs often explain some of the difference between the sources.
    """
    means = np.bincount(groups, y) / sizes
    spreads = np.sqrt(np.bincount(groups, (y - means[groups]) ** 2) / sizes)
    varied = spreads[spreads > 1e-13 * np.abs(means)]
    unit = np.median(varied) if len(varied) else y.std() or 1.0
    y = (means - np.median(means))[groups] + (y - means[groups]) / np.maximum(1, spreads / (3 * unit))[groups]
    return y / unit, 1 - np.maximum(0.1, 1 / sizes) * unit / max(unit, means.std())


def _less_levels(values: np.ndarray, groups: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Subtract that share of each source's mean, and then the overall mean, in place."""
    present, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    order, share = np.argsort(groups, kind="stable"), share[present]
    sums = np.add.reduceat(values[order], np.cumsum(sizes) - sizes)
    values -= (sums * (share / sizes)[:, None])[groups]
    values -= values.mean(axis=0)
    return values


def _ridge_by_fold(rows: np.ndarray, weight: np.ndarray, fold: np.ndarray) -> np.ndarray:
    """Coefficients (folds, p) for rows (U, y), each without its fold, at the penalty that predicts the folds best."""
    rows *= np.sqrt(weight)[:, None]
    held = np.array([part.T @ part for part in (rows[fold == k] for k in range(_FOLDS))])
    seen = held.sum(axis=0) - held
    unit = max(held[:, :-1, :-1].trace(axis1=1, axis2=2).sum() / len(rows), 1e-12)
    coefs = np.array([[solve_penalised(m[:-1, :-1], m[-1, :-1], unit * size) for m in seen] for size in _PENALTIES])
    return coefs[np.argmin(squared_errors(held, coefs).sum(axis=1))]
