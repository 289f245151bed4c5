"""Correlation between assets."""

from typing import Any

import numpy as np

from regretopt.pricing import checks
from regretopt.pricing.kernels import diffusion
from regretopt.pricing.kernels.device import Array
from regretopt.pricing.kernels.random import Draws

_ROUNDING = 1e-10


class Correlation:
    """One number for every pair of assets, or a matrix. A singular matrix is allowed."""

    def __init__(self, value: Any, assets: int) -> None:
        given = checks.numbers("correlation", value, -1.0 - _ROUNDING, 1.0 + _ROUNDING)
        self.assets, self.given = assets, given
        self.constant: float | None = None
        if given.ndim == 0:
            self.constant = min(float(given), 1.0) if assets > 1 else 0.0
            if 1.0 + (assets - 1) * self.constant < -_ROUNDING:
                raise ValueError(
                    f"correlation is {self.constant:g}, which {assets} assets cannot all have with one another; "
                    f"give at least {-1 / (assets - 1):.4g}."
                )
            return
        if given.shape != (assets, assets):
            raise ValueError(f"correlation has shape {given.shape}; give one number or a {assets}×{assets} matrix.")
        if np.abs(given - given.T).max() > _ROUNDING or np.abs(given.diagonal() - 1.0).max() > _ROUNDING:
            raise ValueError("correlation is not symmetric with ones on its diagonal; check the matrix's entries.")
        values, vectors = np.linalg.eigh(given)
        if values[0] < -_ROUNDING * assets:
            raise ValueError(
                f"correlation is not positive semi-definite (its least eigenvalue is {values[0]:.3g}); "
                "no assets can have these correlations, so check or repair the matrix."
            )
        pairs = np.unique(given[~np.eye(assets, dtype=bool)])
        if len(pairs) <= 1:
            self.constant = min(float(pairs.sum()), 1.0)
        self._root = ((vectors * np.sqrt(np.maximum(values, 0.0))) @ vectors.T).astype(np.float32)

    def times(self, loads: np.ndarray) -> np.ndarray:
        """The correlation matrix @ loads."""
        if self.constant is None:
            return self.given @ loads
        return (1.0 - self.constant) * loads + self.constant * loads.sum()

    def variance(self, loads: np.ndarray) -> float:
        """The variance of Σ loadᵢ·zᵢ."""
        return max(float(loads @ self.times(loads)), 0.0)

    def normals(self, draws: Draws) -> Array:
        """Correlated standard normals, (assets, paths)."""
        z, device = draws.normals(self.assets), draws.device
        if self.constant is None:
            return device.multiply(self._root, z)
        if self.constant:
            own = (1.0 - self.constant) ** 0.5
            common = (max(1.0 + (self.assets - 1) * self.constant, 0.0) ** 0.5 - own) / self.assets
            device.run(diffusion.equicorrelate, z.shape[1], z, own, common, device.zeros(z.shape[1], np.float32))
        return z
