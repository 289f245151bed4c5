"""How large a fit should be.

A policy's loss is mostly noise in its regressions, and falls as 1/paths, so the paths grow as 1/tolerance. With a
European value among the inputs there is little left to learn, and a few units on a few paths do.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from regretopt.features.network import RandomNetwork

SOURCE_PATHS = 8192
_MOST_BYTES = 2**30  # of training paths, unless the user asks for more
_ROWS_PER_UNIT = 100


@dataclass(frozen=True)
class Sizes:
    inputs: int
    controlled: bool
    tolerance: float

    @property
    def _effort(self) -> float:
        return max(1e-3 / self.tolerance, 0.25)

    def paths(self, dates: int) -> int:
        """The training paths that the tolerance asks for. Close dates share their errors, and so need fewer."""
        usual = (4096 if self.inputs <= 2 else 8192) if self.controlled else 65536
        return 512 * round(usual * self._effort * min(1.0, max((25 / max(dates, 1)) ** 0.5, 0.25)) / 512 + 0.49)

    def affordable(self, bytes_per_path: int) -> int:
        return 512 * max(_MOST_BYTES // (512 * bytes_per_path), 1)

    def units(self, rows: int) -> int:
        usual = 6 + self.inputs if self.controlled else min(4 + 6 * self.inputs, 96)
        return int(min(usual * self._effort**0.4, 256, rows // _ROWS_PER_UNIT))

    def hedge_units(self, instruments: int, rows: int) -> int:
        usual = 2 if self.controlled and self.inputs <= 2 else 0 if self.controlled else 48 // (instruments + 1)
        return min(usual, rows // (_ROWS_PER_UNIT * (instruments + 1)))


def draw_network(inputs: int, units: int, seed: int, constant: bool) -> RandomNetwork:
    """ReLU units on standardised inputs, in random directions, with their bends spread evenly through the data."""
    weights = np.random.default_rng([seed, inputs, units]).standard_normal((inputs, units))
    weights /= np.linalg.norm(weights, axis=0)
    bends = ndtri((np.arange(units) + 0.5) / max(units, 1))
    return RandomNetwork(weights, bends * np.sign(weights[0]), "relu", True, constant)
