"""The three families of models that the automatic default averages, each weighted by validation on the target."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from regretopt.core.auto_frame import Rows
from regretopt.core.auto_prior import Population
from regretopt.core.auto_steps import Root, Steps
from regretopt.core.weights import sharing_weights

# Reaches for the target alone, in a metric of trace 1, and their prior odds.
_OWN_REACHES = 10.0 ** np.array([-4, -1.5, -1, -0.5, 0, 0.5, 1, 1.5, 2, 3, 4, 6, 8, 10])
_OWN_PRIOR = np.array([1, 1, 1, 1, 1, 1, 1, 1, 0.5, 0.5, 0.3, 0.2, 0.1, 0.1])
# Reaches from the sources' start. At 1 the target is as noisy as a source, and as far from the start as one is from
# their mean. The tails serve a target that is much noisier or much cleaner.
_REACHES = np.array([1e-9, 1e-7, 1e-5, 1e-4, 1e-3, 1e-2, 0.1, 0.4, 1.5, 6, 30, 300, 1e4])
_PRIOR = np.array([0.02, 0.02, 0.02, 0.02, 0.05, 0.2, 1, 3, 2, 0.3, 0.1, 0.02, 0.01])
_NEIGHBOUR_SHARE = 0.4  # a target is nearer to its neighbours among the sources than to their mean
_AS_IT_IS = 0.1
_WEIGHING_ROWS = 50  # more rows would single out one source, where several are about as near
_UNLIKE_REACHES = np.array([0.3, 3.0, 100.0])
_UNLIKE_PRIOR = np.array([0.3, 0.1, 0.05])
_TOLERANCES = (0.3, 2.0)  # η, as multiples of the target's own error
_FOLDS = 4
_POOLED_SOURCES = 32
_SHARPNESS = 0.15


@dataclass(frozen=True, eq=False)
class Models:
    """k models: their `coefs` (k, q), validation residuals on the target's sample (k, n) and dataset weights (k, N)."""

    coefs: np.ndarray
    residuals: np.ndarray
    weights: np.ndarray

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        names = ("coefs", "residuals", "weights")
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))

    def mean_squares(self, rows: Rows) -> np.ndarray:
        """Each model's validation error. A sample measures only its excess over the training error on all rows."""
        errors = np.mean(self.residuals**2, axis=1)
        if not rows.complete:
            training = rows.mean_squares(self.coefs)
            errors = training + (errors - np.mean((rows.y - self.coefs @ rows.U.T) ** 2, axis=1)).clip(0)
        return errors

    def average(self, rows: Rows, log_prior: np.ndarray, sharpness: float = _SHARPNESS) -> Self:
        """One model: the mean of these with odds prior·L^(−sharpness·rows), L being the validation error."""
        # On few rows, the power 1.5 keeps one outlier from deciding.
        sizes = np.abs(self.residuals)
        errors = np.mean(sizes * np.sqrt(sizes), axis=1) ** (4 / 3) if rows.count <= 200 else self.mean_squares(rows)
        logs = log_prior - sharpness * rows.count * np.log(errors + 1e-30)
        odds = np.exp(logs - logs.max())[None]
        odds /= odds.sum()
        return type(self)(odds @ self.coefs, odds @ self.residuals, odds @ self.weights)


def alone(rows: Rows, metrics: list[tuple[np.ndarray, float]], intercept: bool, datasets: int) -> Models:
    """Ridge on the target's rows alone, in each diagonal metric, which comes with its prior odds."""
    root, zero = Root.of(rows, intercept), np.zeros(rows.U.shape[1])
    weights = np.tile(np.eye(1, datasets), (len(_OWN_REACHES), 1))
    # Two or three rows cannot show that a long step is safe.
    caution = 8 / max(rows.count - intercept, 1) ** 2 * np.log1p(10 * _OWN_REACHES.clip(max=10))
    if rows.count == 1 and not intercept:  # with no level to fall back on, fit the one row
        caution = -caution
    parts, logs = [], []
    for metric, prior in metrics:
        steps = Steps(root, metric)
        coefs, residuals = steps.take(_OWN_REACHES, zero, zero[None])
        if intercept:
            coefs[:, 0] = (rows.moments[0, -1] - coefs @ rows.moments[0, :-1]) / rows.count
        parts.append(Models(coefs, residuals, weights))
        logs.append(
            np.log(prior * _OWN_PRIOR) - caution + 0.5 * steps.evidence(_OWN_REACHES, zero, rows.count - intercept)
        )
    return Models.join(parts).average(rows, np.concatenate(logs))


def adapted(rows: Rows, population: Population, local: np.ndarray, generic: np.ndarray) -> Models:
    """Start at the weighted mean of the sources' local models (N, q), and step on the target's loss.

    The step's metric is the sources' covariance, or mostly a `generic` diagonal for a target unlike any source.
    """
    root, learned = Root.of(rows, intercept=False), population.covariance / population.noise
    like = Steps(root, learned)
    likely = _REACHES[np.argmax(np.log(_PRIOR) + like.evidence(_REACHES, population.mean, rows.count))]
    after, before = like.misfits(_NEIGHBOUR_SHARE * likely, local), like.misfits(0.0, local)
    shares = _source_weights(after[0], before[0], rows.count)
    start, starts = shares @ local, _source_weights(after[1], before[1], rows.count - 1) @ local
    # The last term lets the step undo the start, where the sources mislead.
    unlike = Steps(root, min(likely, 1) * learned + np.diag(generic) + np.outer(population.mean, population.mean))
    parts, logs = [], []
    for steps, reaches, prior in (like, _REACHES, _PRIOR), (unlike, _UNLIKE_REACHES, _UNLIKE_PRIOR):
        own = steps.determined(reaches)
        parts.append(Models(*steps.take(reaches, start, starts), np.column_stack([own, np.outer(1 - own, shares)])))
        logs.append(np.log(prior) + 0.2 * steps.evidence(reaches, population.mean, rows.count))
    return Models.join(parts).average(rows, np.concatenate(logs))


def _source_weights(after: np.ndarray, before: np.ndarray, rows: int) -> np.ndarray:
    """wᵢ ∝ exp(−sᵢ/η), where a score is the log of a source's misfit on the target, after a short step and before it.

    The first term is the source's likelihood. The second favours sources that fit as they are.
    """
    half = min(rows, _WEIGHING_ROWS) / 2
    logs = -half * np.log(np.maximum(after, 1e-30)) - _AS_IT_IS * half * np.log(np.maximum(before, 1e-30))
    weights = np.exp(logs - logs.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def pooled(
    rows: Rows,
    population: Population,
    local: np.ndarray,
    source: Callable[[int], tuple[np.ndarray, int]],
    own: Models,
) -> Models:
    """The paper's method: weights (13) on the loss of every dataset, with η set by the error of the target's `own` fit.

    `source(i)` gives the moments and the rows of a source. The weights and the step are refitted in each fold.
    """
    n, scores = len(rows.y), rows.mean_squares(local)
    weights = np.zeros((len(_TOLERANCES), 1 + len(local)))
    near = np.argsort(scores)[:_POOLED_SOURCES]
    moments, counts = map(np.array, zip(*map(source, near), strict=True))
    starts = np.vstack([population.mean, local[near]])
    errors = rows.count * np.append(own.mean_squares(rows), scores[near])
    squares = np.column_stack([own.residuals[0], rows.y[:, None] - rows.U @ starts[1:].T]) ** 2
    z = np.column_stack([rows.U, rows.y])
    coefs, residuals = np.empty((len(weights), local.shape[1])), np.empty((len(weights), n))
    for out in [*(np.arange(k, n, _FOLDS) for k in range(min(_FOLDS, n))), np.arange(0)]:
        kept = rows.count - len(out)
        fold_scores = np.maximum(errors - squares[out].sum(axis=0), 1e-30) / kept
        target = rows.moments - z[out].T @ z[out]
        for k, tolerance in enumerate(_TOLERANCES):
            w = weights[k, np.append(0, 1 + near)] = sharing_weights(fold_scores, tolerance * fold_scores[0])
            shares = w / np.append(kept, counts)  # each dataset counts by its mean loss, so that size cannot dominate
            total = shares[0] * target + (shares[1:] @ moments.reshape(len(near), -1)).reshape(target.shape)
            coefs[k] = population.step(total, w @ starts, shares @ w)
        residuals[:, out] = rows.y[out] - coefs @ rows.U[out].T
    return Models(coefs, residuals, weights).average(rows, np.zeros(len(weights)))
