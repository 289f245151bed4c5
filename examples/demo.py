"""The paper's setting: a Heston max-call learned from 13 datasets of 100 paths, beside the target alone."""

from functools import partial
from itertools import product

import numpy as np

from regretopt import Heston, Method, Option, Paths, fit_policy, regret_optimal, simulate

RUNS = 20
OPTION = Option(payoff="max_call", strike=100, maturity=3, exercise_dates=9)
TIMES = np.linspace(0, 3, 10)
PAPER = Method(regression=partial(regret_optimal, kappa=2, eta=100, lam=2, beta=1, steps=1), raw=True)


def paths(count, seed, rate=0.05, sigma=0.2, theta=0.01):
    """Prices alone, as a user would bring them: the fit does not see the model."""
    model = Heston(
        spot=100, assets=2, rate=rate, dividend_yield=0.1, v0=theta, kappa=2, theta=theta, sigma=sigma, rho=-0.3
    )
    return Paths(times=TIMES, prices=simulate(model, TIMES, count, seed).prices, rate=rate)


def main():
    markets = list(product((0.05, 0.5), (0.15, 0.2, 0.25), (0.005, 0.015)))
    fresh, prices, weights = paths(200_000, seed=0), [], []
    best = fit_policy(OPTION, paths(50_000, seed=1)).evaluate(fresh)
    for run in range(1, RUNS + 1):
        target = paths(100, 100 * run)
        sources = {
            "rate {:.2f}, sigma {:.2f}, theta {:.3f}".format(*market): paths(100, 100 * run + number, *market)
            for number, market in enumerate(markets, 1)
        }
        policies = {
            "The paper's method, target alone": fit_policy(OPTION, target, seed=run, method=PAPER),
            "The paper's method, 13 datasets": fit_policy(OPTION, target, sources, run, method=PAPER),
            "regretopt, target alone": fit_policy(OPTION, target, seed=run),
            "regretopt, 13 datasets": fit_policy(OPTION, target, sources, run),
        }
        prices.append([policy.evaluate(fresh).price for policy in policies.values()])
        weights.append(policies["regretopt, 13 datasets"].mean_weights)

    print(f"A Bermudan max-call on two Heston assets, priced on {len(fresh):,} fresh paths. Higher is better.\n")
    print(f"{'50,000 target paths':<36}{best.price:.3f} +/- {best.std_error:.3f}")
    print(f"\n100 paths a dataset; the mean of {RUNS} runs, and its error over runs")
    for name, found in zip(policies, np.transpose(prices), strict=True):
        print(f"{name:<36}{found.mean():.3f} +/- {found.std(ddof=1) / RUNS**0.5:.3f}  {found.mean() / best.price:.1%}")
    print("\nThe weight that each dataset got")
    for name in weights[0]:
        print(f"{name:<36}{np.mean([each[name] for each in weights]):6.1%}")


if __name__ == "__main__":
    main()
