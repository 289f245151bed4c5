"""Two savings for the datasets of 50,000 paths, which take most of the time of a table. Neither changes a result."""

from collections.abc import Callable
from typing import Any

import numpy as np

from regretopt.core.datasets import Rows
from regretopt.core.systems import Primal
from regretopt.features.network import RandomNetwork

_BLOCK = 128


class BlockwiseNetwork(RandomNetwork):
    """The same features, made a few rows at a time so that the intermediate arrays stay in cache."""

    def transform(self, X: Any) -> np.ndarray:
        if len(X) <= _BLOCK:
            return super().transform(X)
        features = np.empty((len(X), self.size))
        for first in range(0, len(X), _BLOCK):
            features[first : first + _BLOCK] = super().transform(X[first : first + _BLOCK])
        return features


class SharedGrams:
    """The methods of a run see the same features at a date and differ only in the labels, so UᵀU is formed once.

    A matrix is recognised by its size and its first and last rows, which is enough for paths of a continuous law.
    """

    def __init__(self) -> None:
        self._grams: dict[tuple[int, bytes], np.ndarray] = {}

    def regress(self, regression: Callable[[Any], np.ndarray], datasets: list[tuple[np.ndarray, ...]]) -> np.ndarray:
        return regression([(U, y) if len(U) < U.shape[1] else self._rows(U, y) for U, y in datasets])

    def _rows(self, U: np.ndarray, y: np.ndarray) -> Rows:
        key = len(U), U[[0, -1]].tobytes()
        if key not in self._grams:
            self._grams[key] = U.T @ U
        return Rows(U, y, Primal(self._grams[key], U.T @ y))
