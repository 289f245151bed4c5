"""Experiment 1 in plain NumPy, sharing no code with the engine: an oracle for it, and the benchmark's baseline."""

import numpy as np

STRIKE, DATES, DT = 100, 9, 1 / 3


def heston_prices(count, rng, rate=0.05, vol_of_vol=0.2, level=0.01):
    """(count, dates + 1, 2) prices, by one Euler step of (23) a date."""
    prices, variance = [np.full((count, 2), 100.0)], np.full((count, 2), level)
    for _ in range(DATES):
        dW, other = rng.standard_normal((2, count, 2)) * np.sqrt(DT)
        dB, positive = -0.3 * dW + np.sqrt(1 - 0.3**2) * other, np.maximum(variance, 0)
        prices.append(prices[-1] * (1 + (rate - 0.1) * DT + np.sqrt(positive) * dW))
        variance = variance - 2 * (positive - level) * DT + vol_of_vol * np.sqrt(positive) * dB
    return np.stack(prices, axis=1)


def price(training, pricing, weights, biases, regression):
    """Fit on `training`, a list of (prices, rate) with the target first, and price on the target's `pricing` prices."""

    def payoff(prices, rate, date):
        return np.exp(-rate * DT * date) * np.maximum(prices[:, date].max(axis=1) - STRIKE, 0)

    def features(prices, rate, date):
        hidden = np.column_stack([prices[:, date], payoff(prices, rate, date)]) @ weights + biases
        return np.column_stack([np.maximum(hidden, 0.01 * hidden), np.ones(len(prices))])

    everything = [*training, (pricing, training[0][1])]
    flows = [payoff(*data, DATES) for data in everything]
    for date in range(DATES - 1, 0, -1):
        designs = [features(*data, date) for data in everything]
        coef = regression(list(zip(designs[:-1], flows[:-1], strict=True)))
        for data, U, flow in zip(everything, designs, flows, strict=True):
            now = payoff(*data, date)
            np.copyto(flow, now, where=now > U @ coef)
    return flows[-1].mean()
