"""The standard coordinates in which the automatic default works, so that no unit or offset can change its answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from regretopt.core.auto_target import Target
from regretopt.core.summary import Summary

# Features come in blocks, numbered so: 0 for the inputs themselves, above 0 for other fixed features, and this for
# those that were fitted to the sources' labels, which the target alone must do without.
LEARNED = -1
_FLAT = -2  # the intercept, and features that never vary

# A spread below this share of a column's mean is what rounding leaves of a constant.
_CONSTANT = 1e-14


@dataclass(frozen=True, eq=False)
class Rows:
    """The target's sample in standard coordinates, each row scaled by the root of its weight, and its `moments`.

    `count` is the number of distinct rows in the whole target, of which these are all if `complete`.
    """

    U: np.ndarray
    y: np.ndarray
    root_weight: np.ndarray
    moments: np.ndarray
    count: int
    complete: bool

    def mean_squares(self, coefs: np.ndarray) -> np.ndarray:
        """The mean squared error of each of `coefs` (k, q) on the whole target."""
        if self.complete:
            return np.mean((self.y - coefs @ self.U.T) ** 2, axis=-1)
        return np.maximum(squared_errors(self.moments, coefs), 0) / self.count


def centred(moments: np.ndarray) -> np.ndarray:
    """Moments, or a stack of them, about their own mean. The first feature is the constant."""
    return moments - moments[..., :1] * (moments[..., :1, :] / moments[..., :1, :1])


def squared_errors(moments: np.ndarray, coefs: np.ndarray) -> np.ndarray:
    """‖Uθ − y‖² from the moments of (U, y). Either argument, or both, may be a stack."""
    z = np.concatenate([coefs, -np.ones((*coefs.shape[:-1], 1))], axis=-1)
    return np.vecdot(z, z @ moments if moments.ndim == 2 else (moments @ z[..., None])[..., 0])


@dataclass(frozen=True, eq=False)
class Frame:
    """z = (1, (u − centre)·gain, (y − centre)·gain), or with no intercept the same without the 1 and the centring."""

    centre: np.ndarray
    gain: np.ndarray
    blocks: np.ndarray
    intercept: bool

    @classmethod
    def of(cls, summaries: Sequence[Summary], blocks: np.ndarray, intercept: bool) -> Self:
        """Centre on the average dataset. Every dataset counts alike, so that size alone cannot dominate.

        Features in a block above 0 share their units, so none is stretched far more than the others: a hidden unit
        that these rows barely reach would otherwise explode on new ones.
        """
        means = np.array([_means(summary) for summary in summaries])
        spreads = np.array([np.append(s.gram.diagonal(), s.y_scatter) / s.weight for s in summaries]).clip(0)
        centre = np.median(means, axis=0) if intercept else np.zeros(means.shape[1])
        scale = np.sqrt((spreads + (means - centre) ** 2).mean(axis=0))
        varies = scale > _CONSTANT * np.abs(centre)
        for block in np.unique(blocks[blocks > 0]):
            members = np.flatnonzero((blocks == block) & varies[:-1])
            if len(members):
                scale[members] = np.maximum(scale[members], 0.5 * np.median(scale[members]))
        gain = np.divide(1.0, scale, out=np.zeros_like(scale), where=varies)
        if spreads[0, -1] > (_CONSTANT * means[0, -1]) ** 2:  # a source in other units must not swamp the target's y
            gain[-1] = 1 / np.sqrt(spreads[0, -1] + (0 if intercept else means[0, -1] ** 2))
        blocks = np.where(varies[:-1], blocks, _FLAT)
        return cls(centre, gain, np.append(_FLAT, blocks) if intercept else blocks, intercept)

    def moments(self, summary: Summary, count: int | None = None) -> np.ndarray:
        """Σ ω z zᵀ, with the weights ω scaled to sum to the number of rows."""
        count = summary.rows if count is None else count
        mean = np.append(1.0, (_means(summary) - self.centre) * self.gain)
        moments = np.zeros((len(mean), len(mean)))
        moments[1:-1, 1:-1] = summary.gram
        moments[-1, 1:-1] = moments[1:-1, -1] = summary.cross
        moments[-1, -1] = summary.y_scatter
        gain = np.append(0.0, self.gain) * np.sqrt(count / summary.weight)
        moments *= gain
        moments *= gain[:, None]
        moments += count * mean[:, None] * mean
        return moments if self.intercept else moments[1:, 1:]

    def rows(self, target: Target) -> Rows:
        """Repeated rows become one row of greater weight: leaving out one copy would test nothing."""
        z = (np.column_stack([target.U, target.y]) - self.centre) * self.gain
        key = z @ np.sqrt(np.arange(2.0, z.shape[1] + 2) + np.pi)
        order = np.argsort(key)
        starts = np.flatnonzero(np.diff(key[order], prepend=-np.inf) > 1e-12 * (1 + np.abs(key[order])))
        z, weight = z[order[starts]], np.add.reduceat(target.weight[order], starts)
        order = np.lexsort([np.vecdot(z, z), z[:, -1]])  # folds follow y, whatever the order of rows or columns
        z, weight = z[order], weight[order]
        complete = len(target.y) == target.summary.rows
        count = target.summary.rows - len(target.y) + len(z)
        root = np.sqrt(weight * count / target.summary.weight)
        z = np.column_stack([np.ones(len(z)), z] if self.intercept else [z]) * root[:, None]
        return Rows(z[:, :-1], z[:, -1], root, self.moments(target.summary, count), count, complete)

    @property
    def y_unit(self) -> float:
        return float(1 / self.gain[-1]) if self.gain[-1] else 0.0

    def restore(self, theta: np.ndarray) -> tuple[np.ndarray, float]:
        """The (coef, intercept), in the user's units, of a model in these coordinates."""
        coef = theta[self.intercept :] * self.gain[:-1] * self.y_unit
        if not self.intercept:
            return coef, 0.0
        return coef, float(self.centre[-1] + theta[0] * self.y_unit - self.centre[:-1] @ coef)


def _means(summary: Summary) -> np.ndarray:
    return np.append(summary.mean, summary.y_mean)
