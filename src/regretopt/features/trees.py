"""Boosted trees, frozen into one feature that NumPy evaluates."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from regretopt.core.auto_frame import LEARNED
from regretopt.features.base import FeatureMap, as_rows

MOST_LEAVES = 32
_ALL = np.uint32(2**MOST_LEAVES - 1)
_BLOCK_ROWS = 512


@dataclass(frozen=True, eq=False)
class Trees(FeatureMap):
    """The sum over trees of the value of the leaf in which a row lands. `leaves` is (trees, 32), left to right.

    Split k belongs to tree `tree[k]`. A row with X[:, column[k]] > threshold[k] cannot reach the leaves whose bits are
    0 in `mask[k]`, and it lands in the leftmost leaf that no split rules out (QuickScorer; Lucchese et al., 2015).
    """

    tree: np.ndarray
    column: np.ndarray
    threshold: np.ndarray
    mask: np.ndarray
    leaves: np.ndarray

    @classmethod
    def from_boosting(cls, models: Sequence[Any]) -> Self:
        """The mean, less its constant, of fitted `HistGradientBoostingRegressor`s on numbers with no missing values."""
        trees = [stage[0].nodes for model in models for stage in model._predictors]
        leaves = np.zeros((len(trees), MOST_LEAVES))
        splits: list[tuple[int, int, float, int]] = []

        def visit(tree: int, nodes: list[tuple[Any, ...]], node: int, first: int) -> int:
            """Number the leaves under `node` from `first`, and return the next free number."""
            is_leaf, value, column, threshold, left, right = nodes[node]
            if is_leaf:
                leaves[tree, first] = value / len(models)
                return first + 1
            middle = visit(tree, nodes, left, first)
            splits.append((tree, column, threshold, int(_ALL) - (2**middle - 2**first)))
            return visit(tree, nodes, right, middle)

        for tree, nodes in enumerate(trees):
            if nodes["is_leaf"].sum() > MOST_LEAVES:
                raise ValueError(f"A tree has {nodes['is_leaf'].sum()} leaves; set max_leaf_nodes to at most 32.")
            visit(tree, nodes[["is_leaf", "value", "feature_idx", "num_threshold", "left", "right"]].tolist(), 0, 0)
        tree_of, column, threshold, mask = np.array(splits).reshape(-1, 4).T
        return cls(tree_of.astype(np.int32), column.astype(np.int32), threshold.copy(), mask.astype(np.uint32), leaves)

    @property
    def blocks(self) -> np.ndarray:
        return np.array([LEARNED])

    @cached_property
    def _tables(self) -> list[tuple[int, np.ndarray, np.ndarray]]:
        """For each column its thresholds, and each tree's reachable leaves once a row exceeds the first k of them."""
        tables = []
        for column in np.unique(self.column):
            splits = np.flatnonzero(self.column == column)
            thresholds, rank = np.unique(self.threshold[splits], return_inverse=True)
            reachable = np.full((len(thresholds) + 1, len(self.leaves)), _ALL)
            np.bitwise_and.at(reachable, (rank + 1, self.tree[splits]), self.mask[splits])
            tables.append((column, thresholds, np.bitwise_and.accumulate(reachable)))
        return tables

    def transform(self, X: Any) -> np.ndarray:
        X = as_rows(X)
        total, first = np.empty((len(X), 1)), MOST_LEAVES * np.arange(len(self.leaves))
        for start in range(0, len(X), _BLOCK_ROWS):
            rows = X[start : start + _BLOCK_ROWS]
            reachable = np.full((len(rows), len(self.leaves)), _ALL)
            for column, thresholds, table in self._tables:
                reachable &= table[np.searchsorted(thresholds, rows[:, column])]
            leftmost = np.bitwise_count(~reachable & (reachable - 1))
            total[start : start + _BLOCK_ROWS, 0] = self.leaves.take(first + leftmost).sum(axis=1)
        return total
