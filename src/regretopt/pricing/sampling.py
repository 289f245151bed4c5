"""Drawing independent replicates until their means are known well enough."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

import numpy as np

from regretopt.core.parallel import ordered_map

Sampler = Callable[[range], np.ndarray]  # maps replicates' numbers to their values, (replicates, quantities)

_GROWTH = 16  # the most that one round multiplies the sample by: an early estimate of the variance is rough
_TASKS = 64  # in a large round; each has at most this many chunks


@dataclass(frozen=True)
class Tally:
    """The count, means and sums of squared deviations of some quantities."""

    count: int
    mean: np.ndarray
    scatter: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> "Tally":
        mean = values.mean(axis=0)
        return cls(len(values), mean, ((values - mean) ** 2).sum(axis=0))

    def __add__(self, other: "Tally") -> "Tally":
        count, gap = self.count + other.count, other.mean - self.mean
        share = other.count / count
        return Tally(count, self.mean + share * gap, self.scatter + other.scatter + self.count * share * gap**2)

    @property
    def error(self) -> np.ndarray:
        return np.sqrt(self.scatter / (self.count * (self.count - 1)))


@dataclass(frozen=True)
class Budget:
    """Replicates: the fewest to draw, the most, and how many to simulate at once."""

    least: int
    most: int
    chunk: int


def sample(
    sampler: Sampler,
    excess: Callable[[Tally], float],
    budget: Budget,
    executor: Executor | None,
    report: Callable[[float], None],
) -> Tally:
    """Draw until `excess`, the ratio of the error to the one wanted, is at most 1, or the budget is spent.

    The rounds and the order of the sums depend on the values alone, so any executor gives the same answer.
    """
    tally, goal = None, min(budget.least, budget.most)
    while True:
        done = tally.count if tally else 0
        size = budget.chunk * min(max((goal - done) // (budget.chunk * _TASKS), 1), _TASKS)
        tasks = (range(first, min(first + size, goal)) for first in range(done, goal, size))
        for part in ordered_map(partial(_tally, sampler, budget.chunk), tasks, executor):
            tally = tally + part if tally else part
            report(tally.count / goal)
        assert tally is not None
        ratio = excess(tally)
        if not ratio > 1.0 or goal >= budget.most:
            return tally
        goal = min(int(np.ceil(goal * min(1.15 * ratio**2, _GROWTH))), budget.most)


def _tally(sampler: Sampler, chunk: int, replicates: range) -> Tally:
    return Tally.of(np.concatenate([sampler(replicates[at : at + chunk]) for at in range(0, len(replicates), chunk)]))
