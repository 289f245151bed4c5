"""What stored paths show of their own drift and volatility.

With few paths, most of the noise in a regression is the price's own move, which a hedge removes if the move's mean is
known. Every wait of every path informs that mean, so it can be estimated far better than any one date's regression.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from regretopt.core.ridge import solve_penalised
from regretopt.pricing import rates
from regretopt.pricing.paths import Paths

_SIGNIFICANT = 0.002
_MOST_RETURNS = 2_000_000
_LEAST_RETURNS = 30


@dataclass(frozen=True)
class Drift:
    """Prices grow at rate − `dividend_yield`, which is None if no constant describes them, with `volatility`."""

    dividend_yield: np.ndarray | None
    volatility: float


def estimate_drift(paths: Paths) -> Drift | None:
    """None unless the prices are positive. The yield is the paths' own, if they declare one."""
    count = max(_MOST_RETURNS // paths.prices[0].size, 1)
    prices, waits = paths.prices[:count], np.diff(paths.times)[:, None]
    if prices.min() <= 0 or prices[:, 1:].size < _LEAST_RETURNS:
        return None
    discounted = prices * rates.discounts(paths.rate, paths.times)[:, None]
    returns = discounted[:, 1:] / discounted[:, :-1] - 1.0
    volatility = float(np.sqrt((returns.var(axis=0) / waits).mean()))
    if paths.dividend_yield is not None:
        return Drift(np.full(paths.assets, paths.dividend_yield), volatility)
    growth = returns.sum(axis=(0, 1)) / (len(prices) * waits.sum())
    for guess in (np.full_like(growth, growth.mean()), growth):
        residuals = (returns - guess * waits) / np.sqrt(waits)
        state = None if paths.state is None else paths.state[:count, :-1]
        if (guess * waits.mean() > -1).all() and _unpredictable(residuals, np.log(prices[:, :-1]), state):
            return Drift(-np.log1p(guess * waits.mean()) / waits.mean(), volatility)
    return Drift(None, volatility)


def _unpredictable(residuals: np.ndarray, levels: np.ndarray, state: np.ndarray | None) -> bool:
    """Whether residual returns (paths, waits, assets) show no dependence on date, asset, price, past or state."""
    lagged = np.concatenate([np.zeros_like(residuals[:, :1]), residuals[:, :-1]], axis=1)
    clues = [levels, levels - levels.mean(axis=2, keepdims=True), lagged]
    if state is not None:
        by_asset = state.shape[2] % levels.shape[2] == 0
        clues += np.split(state, state.shape[2] // levels.shape[2] if by_asset else state.shape[2], axis=2)[:32]
    # A path's terms are summed before any variance is taken, since its assets may be correlated.
    moments = np.stack([(residuals * (clue - clue.mean())).sum(axis=2).reshape(-1) for clue in clues], axis=1)
    moments /= np.sqrt((moments**2).sum(axis=0)) + 1e-300
    total = moments.sum(axis=0)
    chances = [chdtrc(len(total), total @ solve_penalised(moments.T @ moments, total, 1e-6))]
    for sums in (residuals.sum(axis=2), residuals.sum(axis=1)):  # by date, then by asset
        squares = sums.sum(axis=0) ** 2 / ((sums**2).sum(axis=0) + 1e-300)
        chances += [chdtrc(len(squares), squares.sum()), len(squares) * chdtrc(1, squares.max())]
    return min(chances) > _SIGNIFICANT
