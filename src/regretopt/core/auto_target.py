"""What the automatic default keeps of the target: a summary of all its rows, and a bounded sample of them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from regretopt.core.summary import Summary

SAMPLE_ROWS = 1000
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True, eq=False)
class Target:
    """`summary` covers every row. U, y and weight hold the rows numbered `index`, which validation leaves out in turn.

    The sample depends on the rows' order alone, so batches merged with `+` equal the same rows given at once.
    """

    summary: Summary
    index: np.ndarray
    U: np.ndarray
    y: np.ndarray
    weight: np.ndarray

    @classmethod
    def from_arrays(cls, U: np.ndarray, y: np.ndarray, weight: np.ndarray | None = None, first: int = 0) -> Self:
        """`first` is the number of the target's rows that came in earlier batches."""
        summary = Summary.from_arrays(U, y, weight)
        U, y = np.asarray(U), np.asarray(y)
        rows = np.arange(len(y)) if weight is None else np.flatnonzero(weight)
        chosen = _sample(first + np.arange(len(rows)))
        rows = rows[chosen]
        kept = np.ones(len(rows)) if weight is None else np.asarray(weight, dtype=np.float64)[rows]
        return cls(summary, first + chosen, U[rows].astype(np.float64), y[rows].astype(np.float64), kept)

    def __add__(self, later: Self) -> Self:
        names = ("index", "U", "y", "weight")
        merged = [np.concatenate([getattr(self, name), getattr(later, name)]) for name in names]
        chosen = _sample(merged[0])
        return type(self)(self.summary + later.summary, *(part[chosen] for part in merged))

    def output(self, k: int) -> Self:
        """The same target with its k-th label alone."""
        return type(self)(
            self.summary.output(k), self.index, self.U, self.y.reshape(len(self.y), -1)[:, k], self.weight
        )


def _sample(index: np.ndarray) -> np.ndarray:
    """Positions of an evenly spread sample. Golden-ratio steps follow no daily or weekly cycle in the rows."""
    if len(index) <= SAMPLE_ROWS:
        return np.arange(len(index))
    turn = index * _GOLDEN
    return np.sort(np.argpartition(turn - np.floor(turn), SAMPLE_ROWS)[:SAMPLE_ROWS])
