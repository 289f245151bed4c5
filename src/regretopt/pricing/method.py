"""The parts of the backward induction that a user may replace."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from regretopt.pricing import checks

Datasets = list[tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True, kw_only=True)
class Method:
    """How a policy is fitted. The defaults need no tuning.

    regression  maps a list of (U, y), the target's first, to coefficients (p,), or to an object with `coef` and
                `weights`, as `regret_optimal` does. No intercept is added. Default: the automatic weighting.
    features    a number of random ReLU units, or a feature map, function or scikit-learn transformer of the inputs
    memory      units of a random recurrent network that reads each asset's past returns, for paths with hidden state
    controls    whether to use the European value and hedges, in fitting and in pricing
    raw         the paper's setting: the inputs are the unscaled prices and the discounted payoff, every path is a row,
                labels are discounted cash flows, a path may stop for nothing, and there are no controls
    """

    regression: Callable[[Datasets], Any] | None = None
    features: Any = None
    memory: int = 0
    controls: bool = True
    raw: bool = False

    def __post_init__(self) -> None:
        if self.regression is not None and not callable(self.regression):
            raise ValueError(f"regression is {self.regression!r}; give a function of a list of (U, y) pairs.")
        if isinstance(self.features, int):
            checks.count("features", self.features, 0, 4096)
        checks.count("memory", self.memory, 0, 64)
        if self.raw and self.memory:
            raise ValueError("raw inputs have no memory; set raw=False or memory=0.")

    @property
    def controlled(self) -> bool:
        return self.controls and not self.raw
