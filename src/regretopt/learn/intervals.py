"""Prediction intervals from the target's validation residuals."""

import math

import numpy as np
from scipy.special import stdtrit


def half_widths(sizes: np.ndarray, coverage: float) -> np.ndarray:
    """Half the width of each output's interval, from the ascending sizes (outputs, n) of its residuals.

    It is the conformal quantile, of rank ⌈(n + 1)·coverage⌉. Where the rows are too few to have that rank, it is
    Student's interval, or the largest residual if that is wider.
    """
    if not 0 < coverage < 1:
        raise ValueError(f"coverage is {coverage!r}; give a share between 0 and 1, such as 0.9.")
    n = sizes.shape[1]
    rank = math.ceil((n + 1) * coverage - 1e-9)
    if not n:
        return np.full(len(sizes), np.inf)
    if rank <= n:
        return sizes[:, rank - 1]
    student = stdtrit(max(n - 1, 1), (1 + coverage) / 2) * np.sqrt(np.mean(sizes**2, axis=1))
    return np.maximum(student, sizes[:, -1])
