"""Sharing the Gram matrices of a large dataset among the methods of one run."""

from collections.abc import Callable
from typing import Any

import numpy as np

from regretopt.core.datasets import Rows
from regretopt.core.systems import Primal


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
