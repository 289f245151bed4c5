"""The regret-optimal step on the target's loss, for many step costs at once and with exact leave-one-out errors.

From a start m, the step is δ = (G + c·Σ⁻¹)⁻¹(b − Gm): the paper's, on features whitened by a metric Σ. One
eigendecomposition of the target's kernel serves every cost c and every start.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from regretopt.core.auto_frame import Rows, centred
from regretopt.core.ridge import NOISE, spectrum


@dataclass(frozen=True, eq=False)
class Root:
    """The target's loss as ‖R θ − z‖² + `rest`, with at most q rows in R.

    The sample's rows are `mix @ R`, and `outside` is the part of their labels that no θ can fit. `slack` is 1 less
    each row's leverage in an unpenalised fit.
    """

    R: np.ndarray
    z: np.ndarray
    rest: float
    mix: np.ndarray
    outside: np.ndarray
    slack: np.ndarray

    @classmethod
    def of(cls, rows: Rows, intercept: bool) -> Self:
        """With `intercept`, the first feature, a constant, is fitted freely and drops out of the loss."""
        U, y, moments, n = rows.U, rows.y, rows.moments, len(rows.y)
        level = U[:, 0] / np.sqrt(rows.count) if intercept else np.zeros(n)
        if intercept:
            means = moments[0] / rows.count
            U, y = U - np.outer(U[:, 0], means[:-1]), y - U[:, 0] * means[-1]
            moments = centred(moments)
        if rows.complete and n <= U.shape[1]:
            return cls(U, y, 0.0, np.eye(n) - np.outer(level, level), np.zeros(n), np.zeros(n))
        values, vectors = spectrum(moments[:-1, :-1])
        real = values > 1e-13 * rows.moments.diagonal()[:-1].max()
        lengths, vectors = np.sqrt(values[real]), vectors[:, real]
        z, mix = moments[-1, :-1] @ vectors / lengths, U @ (vectors / lengths)
        outside, slack = y - mix @ z, 1 - level**2 - np.vecdot(mix, mix)
        rest = outside @ outside if rows.complete else max(moments[-1, -1] - z @ z, 0.0)
        return cls(lengths[:, None] * vectors.T, z, rest, mix, outside, slack.clip(0))


class Steps:
    """Steps in one metric. A step's `reach` is 1/c: at 0 it stays at the start, and at ∞ it is least squares."""

    def __init__(self, root: Root, metric: np.ndarray) -> None:
        """`metric` is Σ (q, q), or its diagonal (q,)."""
        lifted = root.R @ metric if metric.ndim == 2 else root.R * metric
        values, vectors = np.linalg.eigh(lifted @ root.R.T)
        self.root = root
        # A long step would blow up the rounding noise along directions that the rows do not span.
        real = values > NOISE * values.max(initial=0.0)
        self.values = values * real
        self.R, self.z, self.mix = vectors.T @ root.R, root.z @ vectors, root.mix @ vectors
        self.directions = (vectors * real).T @ lifted

    def take(self, reaches: np.ndarray, start: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The models (k, q) reached from `start`, and the residuals (k, n) of each row when it is left out.

        `starts` is (n, q): the start that was chosen without each row.
        """
        left = self._left(reaches)
        coefs = start + (reaches[:, None] * left * (self.z - self.R @ start)) @ self.directions
        residuals = self.root.outside + left @ (self.mix * (self.z - starts @ self.R.T)).T
        return coefs, residuals / self._slack(left)

    def misfits(self, reach: float, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The least penalised loss from each of `starts` (N, q): on all rows (N,), and without each row (n, N)."""
        left = 1 / (1 + reach * self.values)
        gaps = self.z - starts @ self.R.T
        total = self.root.rest + gaps**2 @ left
        saved = (self.mix * left) @ gaps.T
        saved += self.root.outside[:, None]
        saved **= 2
        saved /= self._slack(left)[:, None]
        return total, np.subtract(total, saved, out=saved)

    def evidence(self, reaches: np.ndarray, start: np.ndarray, rows: int) -> np.ndarray:
        """The log-likelihood of the target's labels under each reach, at the best noise level."""
        left = self._left(reaches)
        misfit = self.root.rest + left @ (self.z - self.R @ start) ** 2
        return (np.log(left).sum(axis=1) - rows * np.log(misfit + 1e-24)) / 2

    def determined(self, reaches: np.ndarray) -> np.ndarray:
        """The share of the directions that the target's rows could fix which each step leaves to them."""
        return (1 - self._left(reaches)).sum(axis=1) / max(len(self.values), 1)

    def _left(self, reaches: np.ndarray) -> np.ndarray:
        """The share of the residual along each eigenvector that each step leaves unfitted."""
        return 1 / (1 + np.outer(reaches, self.values))

    def _slack(self, left: np.ndarray) -> np.ndarray:
        return np.maximum(self.root.slack + left @ (self.mix**2).T, 1e-300)
