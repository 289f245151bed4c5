"""A random recurrent network: features of a sequence's past."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from regretopt.features.base import FeatureMap


@dataclass(frozen=True, eq=False)
class RandomRecurrent(FeatureMap):
    """A leaky echo state network on a sequence of returns r, each divided by `scale`:

        h ← (1 − leak)·h + leak·tanh(feedback @ h + weights @ (r, |r| − 0.8))

    Its units forget at rates spread from one step to the whole sequence, and most listen mainly to |r|, so together
    they hold running measures of volatility and trend.
    """

    feedback: np.ndarray
    weights: np.ndarray
    leak: np.ndarray
    scale: float = 1.0

    @classmethod
    def draw(cls, units: int, length: int, scale: float = 1.0, seed: Any = 0) -> Self:
        """A network for sequences of about `length` returns with deviation about `scale`."""
        rng = np.random.default_rng(seed)
        weights = np.c_[0.1 * rng.standard_normal(units), rng.uniform(0.3, 0.5, units)]
        weights[2::3] = weights[2::3, ::-1]
        leak = (2.0 / max(length, 4)) ** ((np.arange(units) + rng.random(units)) / units) / 2.0
        return cls(0.2 * rng.standard_normal((units, units)) / np.sqrt(units), weights, leak, scale)

    @property
    def units(self) -> int:
        return len(self.leak)

    def step(self, memory: np.ndarray, returns: np.ndarray) -> np.ndarray:
        """The memory (units, sequences) after one more return (sequences,) of each."""
        r = returns / self.scale
        target = np.tanh(self.feedback @ memory + self.weights @ np.stack([r, np.abs(r) - 0.8]))
        return memory + self.leak[:, None] * (target - memory)

    def transform(self, X: Any) -> np.ndarray:
        """The last memory (rows, units) of each row of returns."""
        memory = np.zeros((self.units, len(X)))
        for returns in np.asarray(X, dtype=np.float64).T:
            memory = self.step(memory, returns)
        return memory.T
