"""What the engine needs from any source of paths."""

import copy
from abc import ABC, abstractmethod

import numpy as np

from regretopt.pricing.kernels import rows
from regretopt.pricing.kernels.device import Array, Device
from regretopt.pricing.kernels.random import Draws


class Scheme(ABC):
    """Moves a chunk of paths from each of a list of times to the next.

    A state is (rows, paths): the assets' prices, then any further variables, in blocks of one row an asset.

    start      (rows,), today's state
    discounts  (times,), the value today of 1 at each time
    growth     (times − 1, assets), each price's expected growth over each wait, or None if that is unknown
    cash       (times − 1, assets), the cash dividends of each wait, grown to its end
    surprises  how many rows of zero-mean moves `advance` can report, to hedge with
    by_asset   whether those come in blocks of one row an asset, the prices' own first
    variance   whether the first block after the prices is a variance
    stored     whether it reads paths from arrays
    """

    assets: int
    start: np.ndarray
    discounts: np.ndarray
    growth: np.ndarray | None = None
    cash: np.ndarray
    surprises: int
    by_asset: bool = True
    variance: bool = False
    stored: bool = False

    def copy_at(self, start: np.ndarray) -> "Scheme":
        """The same scheme from another state."""
        moved = copy.copy(self)
        moved.start = start
        return moved

    def initial(self, draws: Draws) -> Array:
        n = draws.ids.shape[0]
        state = draws.device.empty((len(self.start), n))
        draws.device.run(rows.repeat, n, self.start[:, None].copy(), n, state)
        return state

    @abstractmethod
    def advance(self, device: Device, date: int, state: Array, draws: Draws, track: bool) -> tuple[Array, Array]:
        """The state at `date + 1`, which may overwrite `state`, and the surprises on the way if `track`."""
