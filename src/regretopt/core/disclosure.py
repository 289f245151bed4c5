"""The check that stops a summary from being saved when it gives its rows away."""

import math
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from regretopt.core.summary import Summary

SMALLEST_CATEGORY = 10
_REMEDY = "or, if the recipient may see the rows, pass allow_small=True (--allow-small)."


def rows_needed(features: int, inputs: int) -> int:
    """max(10p, p²/d): with fewer rows, a summary's p²/2 equations come close to fixing its n·d unknowns."""
    return max(10 * features, -(-(features**2) // inputs))


def most_features(rows: int, inputs: int | None) -> int:
    """The largest p for which `rows` are enough."""
    return rows // 10 if inputs is None else min(rows // 10, math.isqrt(rows * inputs))


def require_safe(summary: "Summary") -> None:
    """Refuse a summary of too few rows, or one with a small category. Passing is no guarantee of privacy."""
    p, rows, tallies = len(summary.mean), summary.rows, summary.tallies
    inputs = None if tallies is None else tallies.shape[1]
    if rows < (needed := rows_needed(p, inputs or p)):
        raise ValueError(
            f"This summary has {rows} rows and {p} features, so its rows could be recovered from it; it needs at least "
            f"{needed} rows. At most {most_features(rows, inputs)} features would pass: use a smaller map, " + _REMEDY
        )
    if tallies is not None:
        labels = getattr(getattr(summary.features, "columns", None), "labels", None)
        _require_no_small_category(tallies.min(axis=0) * (tallies.sum(axis=0) == rows), labels, "input")
    # The map may make indicators of its own. Only a column of 0s and 1s has a variance of exactly μ(1 − μ).
    mean = summary.mean
    binary = np.isclose(summary.gram.diagonal() / summary.weight, mean * (1 - mean), rtol=1e-9, atol=0)
    members = np.rint(rows * np.minimum(mean, 1 - mean)).clip(1) * (binary & (mean * (1 - mean) > 1e-12))
    _require_no_small_category(members, None, "column")


def _require_no_small_category(members: np.ndarray, labels: list[str] | None, noun: str) -> None:
    for column in np.flatnonzero((members > 0) & (members < SMALLEST_CATEGORY)):
        raise ValueError(
            f"A category of {repr(labels[column]) if labels else f'{noun} {column}'} has {members[column]:.0f} of this "
            f"summary's rows, which it would give away; a category needs at least {SMALLEST_CATEGORY}. "
            "Leave out those rows or that column, " + _REMEDY
        )
