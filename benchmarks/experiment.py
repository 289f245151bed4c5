"""One run of Experiment 1 with RO (simulation, fit, and 50,000 pricing paths), beside plain NumPy."""

import sys
import time
from functools import partial
from pathlib import Path

import numpy as np

from regretopt.paper import tables

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import dense
import plain_pricer


def ours(rng):
    sample = tables.draw_sample(tables.EXPERIMENT_1, tables.PRICING_PATHS, rng)
    return sample.price(tables.regret_optimal_regression(100, "as_published"), sample.training)


def plain(solve, rng):
    training = [
        (plain_pricer.heston_prices(count, rng, market.rate, market.vol_of_vol, market.long_run_variance), market.rate)
        for market, count in tables.EXPERIMENT_1.datasets
    ]
    pricing = plain_pricer.heston_prices(tables.PRICING_PATHS, rng)
    weights, biases = rng.standard_normal((3, tables.UNITS)), rng.standard_normal(tables.UNITS)
    return plain_pricer.price(training, pricing, weights, biases, partial(dense.regression, sign=+1, solve=solve))


def timed(run, seeds):
    """The median time and the mean price."""
    times, prices = [], []
    for seed in seeds:
        start = time.perf_counter()
        prices.append(run(np.random.default_rng(seed)))
        times.append(time.perf_counter() - start)
    return np.median(times), np.mean(prices)


def main():
    timed(ours, [0])  # compile or load the kernels
    results = {
        "regretopt": timed(ours, range(21)),
        "NumPy, dense recursion as printed": timed(partial(plain, dense.by_inverse), [0]),
        "NumPy, dense recursion by LU solve": timed(partial(plain, np.linalg.solve), [0]),
    }
    print(f"{'one run of Experiment 1':<36}{'seconds':>9}{'over ours':>11}{'price':>8}")
    for name, (seconds, price) in results.items():
        print(f"{name:<36}{seconds:>9.3f}{seconds / results['regretopt'][0]:>11.1f}{price:>8.2f}")


if __name__ == "__main__":
    main()
