"""What a policy sees of a path: a few numbers, free of the scale of money, however many assets there are."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from regretopt.core.saveable import Saveable
from regretopt.pricing.european import European
from regretopt.pricing.kernels import payoffs, rows, stopping
from regretopt.pricing.kernels.device import Array, Device
from regretopt.pricing.models.custom import Model
from regretopt.pricing.models.market import Market
from regretopt.pricing.payoff import Payoff

_RANKS = 6  # assets further down the order hardly move a max or min payoff's exercise region
_DETAILED = 3  # ranks whose own volatility and state are inputs too, and which are hedged one by one
_FEW = 8  # up to this many assets or variables are inputs as they are
_MANY = 24  # likewise, where nothing is known about how they matter


class View(NamedTuple):
    """The inputs (inputs, paths), each ranking's assets (ranks, paths), and the European value or zeros."""

    x: Array
    orders: list[Array]
    european: Array


@dataclass(frozen=True, eq=False)
class Inputs(Saveable):
    """A map from states to inputs. In order, and where they apply:

    - the quantity that the option is written on;
    - for each of `rankings` (flip, ranks): the ranked prices, and the leading ones' `traits` and state;
    - `price_mix` @ prices and `state_mix` @ state, the first `roots` of which are variances and enter as roots;
    - the European value less the payoff or, with no formula for that, two rough shapes made from `sketch`.

    With `raw`, they are the paper's: the prices and the discounted payoff.
    """

    payoff: Payoff
    states: int
    rankings: tuple[tuple[int, int], ...]
    traits: np.ndarray
    price_mix: np.ndarray
    state_mix: np.ndarray
    roots: int
    european: European | None
    sketch: np.ndarray | None = None
    raw: bool = False

    @classmethod
    def choose(
        cls,
        payoff: Payoff,
        model: Model | None,
        states: int,
        variance: bool,
        european: European | None,
        sketch: np.ndarray | None,
    ) -> "Inputs":
        """The default inputs, for paths with `states` further variables from `model`, if that is known."""
        assets = payoff.assets
        extreme = payoff.extreme
        rankings: tuple[tuple[int, int], ...] = ()
        if extreme:
            rankings = ((0 if payoff.kind == payoffs.HIGHEST else -1, min(assets, _RANKS)),)
        elif payoff.custom and assets > 1:
            rankings = ((0, min(assets, _DETAILED)),) + ((-1, min(assets - _DETAILED, _DETAILED)),) * (assets > 3)
        traits, alike = np.zeros((0, assets)), True
        if isinstance(model, Market):
            known = np.array([model.typical_volatilities, model.each("dividend_yield")])
            traits = known[np.ptp(known, axis=1) > 0]
            alike = model.links.constant is not None
        shares = np.abs(payoff.weights) / np.abs(payoff.weights).sum()
        if extreme:
            price_mix = np.eye(assets) if not alike and assets <= _FEW else shares[None][: assets > _RANKS]
        elif payoff.custom:
            price_mix = np.eye(assets) if assets <= _MANY else shares[None]
        elif assets == 1 or (payoff.kind == payoffs.GEOMETRIC and isinstance(model, Market)):
            price_mix = np.zeros((0, assets))
        else:
            price_mix = np.eye(assets) if assets <= _FEW else _tilts(payoff.weights, traits)
        if states % assets or (not extreme and states <= _MANY and assets <= _FEW):
            state_mix, roots = np.eye(states), min(assets, states)
        else:
            state_mix, roots = np.kron(np.eye(states // assets), shares)[: 0 if extreme else None], 1
        if payoff.custom or payoff.unit != payoff.strike:  # there is no strike to be in or out of the money by
            sketch = None
        return cls(payoff, states, rankings, traits, price_mix, state_mix, roots * variance, european, sketch)

    @classmethod
    def unscaled(cls, payoff: Payoff) -> "Inputs":
        nothing = np.zeros((0, payoff.assets))
        return cls(payoff, 0, (), nothing, nothing, np.zeros((0, 0)), 0, None, raw=True)

    @cached_property
    def _blocks(self) -> int:
        """The state variables that each ranked asset brings with it."""
        return 0 if len(self.state_mix) else self.states // self.payoff.assets

    @cached_property
    def _leads(self) -> bool:
        """Whether U needs a row of its own: for max and min payoffs it is the first rank."""
        return self.payoff.custom or not self.rankings

    @cached_property
    def size(self) -> int:
        if self.raw:
            return self.payoff.assets + 1
        ranked = sum(r + min(r, _DETAILED) * (len(self.traits) + self._blocks) for _, r in self.rankings)
        values = (self.european is not None) + 2 * (self.sketch is not None)
        return self._leads + ranked + len(self.price_mix) + len(self.state_mix) + values

    def view(self, device: Device, date: int, state: Array, level: Array, discount: float) -> View:
        payoff, n = self.payoff, state.shape[1]
        assets, unit = payoff.assets, payoff.unit
        x, orders, at = device.empty((self.size, n), np.float32), [], int(self._leads)
        if self.raw:
            device.run(rows.copy_rows, n, state, 0, assets, 1.0, x, 0)
            device.run(rows.copy_rows, n, level, 1, 1, discount, x, assets)
            return View(x, [], device.zeros(n))
        if self._leads:
            device.run(rows.copy_rows, n, level, 0, 1, 1.0, x, 0)
            device.run(rows.squash, n, x, 0, 1, unit)
        volatility = 0
        for flip, ranks in self.rankings:
            order, detailed = device.empty((ranks + 1, n), np.int64), min(ranks, _DETAILED)
            orders.append(order)
            device.run(rows.rank, n, state, assets, flip, order)
            device.run(rows.pick, n, state, 0, order, ranks, x, at)
            device.run(rows.relate, n, x, at, ranks - 1)
            device.run(rows.squash, n, x, at, 1, unit)
            at += ranks
            for trait in self.traits:
                device.run(rows.look_up, n, trait, order, detailed, x, at)
                at += detailed
            for block in range(self._blocks):
                device.run(rows.pick, n, state, (1 + block) * assets, order, detailed, x, at)
                if block < self.roots:
                    device.run(rows.root, n, x, at, detailed)
                    volatility = at
                at += detailed
        if count := _mix(device, self.price_mix, state, 0, x, at):
            device.run(rows.squash, n, x, at, count, unit)
        at += count
        if _mix(device, self.state_mix, state, assets, x, at) and self.roots:
            device.run(rows.root, n, x, at, self.roots)
            volatility = at
        if self.sketch is not None:
            device.run(stopping.sketch, n, level, unit, self.sketch[date], x, volatility, self.size - 2)
        if self.european is None:
            return View(x, orders, device.zeros(n))
        european = self.european.value(device, payoff, date, state, level)
        device.run(stopping.european_edge, n, level, european, unit, x, self.size - 1)
        return View(x, orders, european)

    def instruments(self, surprises: int, by_asset: bool) -> "Instruments":
        """What to hedge with, out of a scheme's surprises: those of the assets that matter, or of their average."""
        assets, payoff = self.payoff.assets, self.payoff
        blocks = surprises // assets if by_asset else 0
        if not blocks:
            return Instruments(0, 0, np.eye(surprises) if surprises <= _MANY else np.ones((1, surprises)))
        if self.rankings and not (payoff.custom and assets <= _FEW):
            rest = np.ones((int(assets > _DETAILED), assets))
            return Instruments(blocks, assets, np.kron(np.eye(blocks)[:1], rest))
        each = np.eye(assets) if len(self.price_mix) == assets else payoff.weights[None]
        return Instruments(0, 0, np.kron(np.eye(blocks), each))


@dataclass(frozen=True, eq=False)
class Instruments(Saveable):
    """Zero-mean gains: the leading ranks' surprises in each of `blocks` blocks of `assets` rows, and `mix` @ all."""

    blocks: int
    assets: int
    mix: np.ndarray

    def size(self, inputs: Inputs) -> int:
        return self.blocks * sum(min(ranks, _DETAILED) for _, ranks in inputs.rankings) + len(self.mix)

    def gains(self, device: Device, inputs: Inputs, orders: list[Array], surprise: Array) -> Array:
        n, at = surprise.shape[1], 0
        out = device.empty((self.size(inputs), n), np.float32)
        for block in range(self.blocks):
            for order in orders:
                count = min(order.shape[0] - 1, _DETAILED)
                device.run(rows.pick, n, surprise, block * self.assets, order, count, out, at)
                at += count
        _mix(device, self.mix, surprise, 0, out, at)
        return out


def _tilts(weights: np.ndarray, traits: np.ndarray) -> np.ndarray:
    """Parts of a large basket that may behave unlike the whole: its long side, and its high side in each trait."""
    parts = np.abs(weights) * np.array([weights > 0, *(trait > trait.mean() for trait in traits)])
    return parts[(parts != weights).any(axis=1)]


def _mix(device: Device, matrix: np.ndarray, source: Array, first: int, out: Array, at: int) -> int:
    if len(matrix):
        device.run(rows.mix, source.shape[1], matrix, source, first, out, at)
    return len(matrix)
