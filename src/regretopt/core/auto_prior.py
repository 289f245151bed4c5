"""What the sources have in common, and the directions in which they differ.

Each source's coefficients are taken as a draw θᵢ ~ N(mean, covariance), observed through its rows with noise σᵢ².
Maximising the evidence gives the mean, on which every local ridge is centred, and the covariance, which is the
metric of every penalty. Only the sources' moments are needed.
"""

from dataclasses import dataclass

import numpy as np

from regretopt.core.auto_frame import centred, squared_errors
from regretopt.core.ridge import solve_penalised

_FIRST_SHARE = 0.3  # of the noise variance: the starting guess for how much the sources differ
_BLOCK_PULL = 1.0  # a feature's variance leans on its block's as on this many more sources
_MEAN_PULL = 3.0
_DIAGONAL_PULL = 10.0  # the full covariance leans on the diagonal one as on this many more sources


@dataclass(frozen=True, eq=False)
class Population:
    """The sources' mean (q,), their covariance (q, q) and its inverse, and their typical noise variance.

    `explained` is the share of the variance within a source that its features account for.
    """

    mean: np.ndarray
    covariance: np.ndarray
    precision: np.ndarray
    noise: float
    explained: float

    def step(self, moments: np.ndarray, start: np.ndarray, cost: float = 1.0) -> np.ndarray:
        """start + δ, for the δ that minimises ‖U(start + δ) − y‖² + cost·σ²·δᵀΣ⁻¹δ.

        This is the regret-optimal step in the metric Σ. From the mean, it is a source's local ridge θᵢ*.
        """
        gram = moments[:-1, :-1]
        system = gram + (cost * self.noise) * self.precision
        return start + solve_penalised(system, moments[-1, :-1] - gram @ start, np.finfo(float).tiny)


def learn_population(
    moments: np.ndarray, counts: np.ndarray, blocks: np.ndarray, intercept: bool, rounds: int
) -> Population:
    """Fit the population to `moments` (N, q + 1, q + 1) of sources with `counts` rows.

    `blocks` (q,) numbers the kinds of feature; those of a kind share strength. Each of the `rounds` refines every
    feature's variance by MacKay's fixed point, and the last adds the correlations.
    """
    sources, q = len(moments), len(blocks)
    # One more feature, the mean's own prediction, lets a source scale the whole of it up or down.
    blocks = np.unique(np.append(blocks, blocks.max() + 1), return_inverse=True)[1]
    share = 1 / np.bincount(blocks)[blocks]
    share[: int(intercept)] = 1.0
    squares = moments[:, -1, -1]
    floor = max(1e-10, 1e-14 * counts.max() * q) * (1 + squares / counts)
    # The first guess ignores the sources' levels, which may differ by far more than their noise.
    within = centred(moments) if intercept else moments
    mean = _pooled_fit(within if counts.sum() > 2 * sources else moments, counts, share[:-1])
    mean_variance = share[:-1] * np.median(squares / counts + floor)
    levels = intercept * (moments[:, 0, -1] - moments[:, 0, :-1] @ mean) / counts
    errors = np.where(counts > 2, squared_errors(within, mean), squared_errors(moments, mean))
    noise = np.maximum(errors / counts, floor)
    variance = _FIRST_SHARE * np.median(noise) * np.append(share[:-1] / blocks.max(), 1.0)
    variance[0] += np.var(levels)
    scatter_within = within[:, -1, -1].copy()
    del within
    grams, spread = moments.copy(), np.empty_like(moments)
    for turn in range(rounds):
        lift = np.column_stack([np.eye(q), mean])
        cross = _lift(grams, moments, mean)
        for index in range(sources):
            spread[index] = _inverse(grams[index] / noise[index], 1 / variance)
        # The mean is fitted with each source's own offset integrated out.
        pull = np.einsum("sij,sj->i", spread, cross / noise[:, None]) / variance
        curvature = np.diag(sources / variance) - spread.sum(0) / np.outer(variance, variance)
        mean_spread = _inverse(curvature[:q, :q], 1 / mean_variance)
        mean = mean_spread @ pull[:q]
        offsets = np.einsum("sij,sj->si", spread, (cross - grams[..., :q] @ mean) / noise[:, None])
        # A scaling that all the sources share belongs to the mean, which would otherwise shrink round after round.
        common = offsets[:, -1].mean()
        mean, offsets[:, -1] = mean + common * lift[:, -1], offsets[:, -1] - common
        determined = (1 - np.einsum("sii->si", spread) / variance).clip(0)
        errors = np.maximum(squared_errors(moments, mean + offsets @ lift.T), 0)
        freedom = np.maximum(counts - determined.sum(1), 1e-3)
        noise = np.maximum((errors + 2 * np.median(errors / freedom)) / (freedom + 2), floor)
        if turn < rounds - 1:
            least = 1e-9 * np.median(noise)
            variance = _update((offsets**2).sum(0), determined.sum(0), blocks, _BLOCK_PULL) + least
            known = (1 - mean_spread.diagonal() / mean_variance).clip(0)
            mean_variance = _update(mean**2, known, blocks[:q], _MEAN_PULL) + least
    scatter = offsets.T @ offsets + spread.sum(0) + _DIAGONAL_PULL * np.diag(variance)
    covariance = lift @ scatter @ lift.T / (sources + _DIAGONAL_PULL) + mean_spread
    precision = _inverse(covariance, 1e-12 * covariance.diagonal())
    return Population(mean, covariance, precision, float(np.median(noise)), _explained(scatter_within, counts, noise))


def _explained(scatter: np.ndarray, counts: np.ndarray, noise: np.ndarray) -> float:
    if counts.max() <= 2:
        return 1.0
    variance = np.maximum(scatter / np.maximum(counts - 1, 1), noise / 2)
    return float(np.average(1 - noise / variance, weights=counts * (counts > 2)))


def _pooled_fit(moments: np.ndarray, counts: np.ndarray, share: np.ndarray) -> np.ndarray:
    """One ridge fit to all the sources, each counting by its rows up to the typical number."""
    pooled = np.tensordot(np.minimum(1, np.median(counts) / counts), moments, 1)
    return solve_penalised(pooled[:-1, :-1], pooled[-1, :-1], 10 / share)


def _lift(grams: np.ndarray, moments: np.ndarray, shared: np.ndarray) -> np.ndarray:
    """Make U·shared the last feature in each source's UᵀU, in place, and return each Uᵀy with that feature."""
    cross = moments[:, -1].copy()
    grams[:, -1, :-1] = grams[:, :-1, -1] = moments[:, :-1, :-1] @ shared
    grams[:, -1, -1] = grams[:, -1, :-1] @ shared
    cross[:, -1] = cross[:, :-1] @ shared
    return cross


def _update(squares: np.ndarray, determined: np.ndarray, blocks: np.ndarray, pull: float) -> np.ndarray:
    typical = np.bincount(blocks, squares) / (np.bincount(blocks, determined) + 1e-9)
    return (squares + pull * typical[blocks]) / (determined + pull)


def _inverse(matrix: np.ndarray, diagonal: np.ndarray) -> np.ndarray:
    return solve_penalised(matrix, np.eye(len(matrix)), diagonal)
