"""One date's regression of the gain from waiting. Every solve is `core`'s."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from regretopt.core.auto import auto_fit
from regretopt.core.parallel import ordered_map
from regretopt.core.ridge import ridge
from regretopt.core.summary import Summary
from regretopt.features.base import FeatureMap
from regretopt.pricing.kernels.device import CPU
from regretopt.pricing.method import Datasets
from regretopt.pricing.rule import Rule, design, frame_of, identity_frame

Rows = tuple[np.ndarray, np.ndarray]  # inputs (inputs, rows) and labels (rows,)

_BLOCK = 4096
_PENALTY = 1.0  # in rows, on standardised inputs
X = dict(focus=0, mode="auto", units=None, rounds=2)
_PLENTY = 200  # rows, from which a fixed penalty does as well as a chosen one
_NEAR = 0.2  # the share of rows that count as near the boundary


def summarise(block: Callable[[slice], Summary], rows: int) -> Summary:
    """Merge the summaries of blocks of rows, so that features are never held for all rows at once."""
    blocks = [slice(first, first + _BLOCK) for first in range(0, rows, _BLOCK)]
    return reduce(operator.add, ordered_map(block, blocks) if len(blocks) > 2 else map(block, blocks))


@dataclass(frozen=True, eq=False)
class Regression:
    """Fits a rule to datasets of rows, the target's first, and says what weight each got."""

    features: FeatureMap
    custom: Callable[[Datasets], Any] | None
    raw: bool
    refocus: bool

    def fit(self, datasets: list[Rows]) -> tuple[Rule | None, np.ndarray]:
        """There is no rule if no dataset has a row."""
        used = [i for i, (_, y) in enumerate(datasets) if len(y)]
        weights = np.full(len(datasets), np.nan)
        if not used or (self.custom and used[0] != 0):
            return None, weights
        weights[:] = 0.0
        if self.custom:
            rule, weights[used] = self._users(self.custom, [datasets[i] for i in used])
        elif used == [0] and len(datasets[0][1]) >= _PLENTY:
            rule, weights[0] = self._alone(*datasets[0]), 1.0
        else:
            rule, weights = self._automatic(datasets)
        return rule, weights

    def _users(self, regression: Callable[[Datasets], Any], datasets: list[Rows]) -> tuple[Rule, np.ndarray]:
        x, y = datasets[0]
        frame = identity_frame(len(x)) if self.raw else frame_of(np.hstack([x for x, _ in datasets]))
        pairs = [(design(self.features, x, frame), y) for x, y in datasets]
        answer = regression(pairs)
        coef = np.asarray(getattr(answer, "coef", answer), dtype=np.float64)
        if coef.shape != pairs[0][0].shape[1:] or not np.isfinite(coef).all():
            raise ValueError(f"regression gave shape {coef.shape}; it must give {pairs[0][0].shape[1]} finite numbers.")
        weights = getattr(answer, "weights", np.full(len(pairs), np.nan))
        return Rule(frame, coef[:, None], np.zeros(1), _moments(x, y)), weights

    def _automatic(self, datasets: list[Rows]) -> tuple[Rule, np.ndarray]:
        (x, y), sources = datasets[0], datasets[1:]
        frame = frame_of(np.hstack([each[:, :_BLOCK] for each, _ in datasets]))
        if len(y) >= 10:
            frame[:, 2:] = frame_of(x)[:, 2:]
        summaries = [self._summary(*rows, frame, None) if len(rows[1]) else None for rows in sources]
        fit = auto_fit(design(self.features, x, frame), y, summaries, X["rounds"])
        return Rule(
            frame, fit.coef[:, None], np.array([fit.intercept]), _moments(x, y) if len(y) else None
        ), fit.weights

    def _alone(self, x: np.ndarray, y: np.ndarray) -> Rule:
        """Fit, then fit again with the weight on rows near the boundary: only there does an error change a decision."""
        frame = frame_of(x)
        refocus = self.refocus and not self.raw and len(y) > 1000
        rule = self._weighted(x[:, : _BLOCK if refocus else None], y[: _BLOCK if refocus else None], frame, None)
        if refocus:
            gap = np.abs(rule.apply(CPU, self.features, x)[0])
            nth = int(_NEAR * min(len(gap), _BLOCK))
            near = np.partition(gap[:_BLOCK], nth)[nth] + 1e-12
            rule = self._weighted(x, y, frame, 1.0 / (1.0 + (gap / near) ** 2))
        return Rule(frame, rule.coef, rule.intercept, _moments(x, y))

    def _weighted(self, x: np.ndarray, y: np.ndarray, frame: np.ndarray, weights: np.ndarray | None) -> Rule:
        coef, intercept = ridge(self._summary(x, y, frame, weights), _PENALTY)
        return Rule(frame, coef[:, None], np.reshape(intercept, 1))

    def _summary(self, x: np.ndarray, y: np.ndarray, frame: np.ndarray, weights: np.ndarray | None) -> Summary:
        def block(rows: slice) -> Summary:
            U = design(self.features, x[:, rows], frame)
            return Summary.from_arrays(U, y[rows], None if weights is None else weights[rows])

        return summarise(block, len(y))


def _moments(x: np.ndarray, y: np.ndarray) -> Summary:
    return Summary.from_arrays(x[:, :_BLOCK].T, y[:_BLOCK])
