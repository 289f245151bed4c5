"""Fitting an exercise policy to a target and its sources."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from regretopt.core.parallel import single_blas_thread
from regretopt.core.progress import Progress, silent
from regretopt.features.base import FeatureMap
from regretopt.features.function import as_feature_map
from regretopt.features.network import RandomNetwork
from regretopt.features.recurrent import RandomRecurrent
from regretopt.pricing import checks, sizing
from regretopt.pricing.advice import adviser
from regretopt.pricing.european import European
from regretopt.pricing.induction import Adviser, Ledger, induce
from regretopt.pricing.inputs import Inputs
from regretopt.pricing.kernels.device import CPU, Device, get_device
from regretopt.pricing.kernels.random import Noise, Stream
from regretopt.pricing.marks import marks_of
from regretopt.pricing.method import Method
from regretopt.pricing.models.custom import Model, scheme_of
from regretopt.pricing.models.market import Market
from regretopt.pricing.models.memory import remembering, scaled_returns
from regretopt.pricing.models.replay import Replay
from regretopt.pricing.models.scheme import Scheme
from regretopt.pricing.option import Option
from regretopt.pricing.paths import Paths, draw_paths, trace
from regretopt.pricing.payoff import Payoff
from regretopt.pricing.policy import Hedges, Policy
from regretopt.pricing.regression import Regression
from regretopt.pricing.rule import frame_of, standardised
from regretopt.pricing.schedule import Schedule
from regretopt.pricing.trail import Recorder, Scatter, Trail

Source = Model | Paths | Policy
Sources = Sequence[Source] | Mapping[str, Source]


@dataclass(frozen=True)
class Settings:
    """The choices that fitting and pricing share. See `price` for their meaning."""

    tolerance: float = 1e-3
    seed: int = 0
    method: Method = field(default_factory=Method)
    training_paths: int | None = None
    source_paths: int | Mapping[str, int] | None = None
    device: Device = CPU
    executor: Executor | None = None
    progress: Progress = silent
    effort: float = 1.0  # multiplies the training paths of a policy that has to serve several contracts

    def __post_init__(self) -> None:
        object.__setattr__(self, "tolerance", checks.number("tolerance", self.tolerance, 1e-6, 1.0))
        self.noise(Stream.TRAIN)
        if not isinstance(self.method, Method):
            raise ValueError(f"method is {checks.brief(self.method)}; give a regretopt.Method.")
        if self.training_paths is not None:
            object.__setattr__(self, "training_paths", checks.count("training_paths", self.training_paths))

    def paths_of(self, source: str) -> int:
        given = self.source_paths.get(source) if isinstance(self.source_paths, Mapping) else self.source_paths
        return sizing.SOURCE_PATHS if given is None else checks.count("source_paths", given)

    def noise(self, stream: int) -> Noise:
        return Noise.seeded(self.seed, stream)


def fit_policy(
    option: Option,
    target: Paths | Model,
    sources: Sources = (),
    seed: int = 0,
    *,
    method: Method | None = None,
    tolerance: float = 1e-3,
    training_paths: int | None = None,
    source_paths: int | Mapping[str, int] | None = None,
    device: str = "cpu",
    executor: Executor | None = None,
) -> Policy:
    """Learn when to exercise `option` on the target's paths, with help from whichever sources resemble them.

    The target is `Paths` or a model. A source is `Paths`, a model, or an earlier policy; give a dict to name them.
    For the other arguments, see `price`. With `Paths`, an American option may be exercised at each of their times.
    """
    settings = Settings(tolerance, seed, method or Method(), training_paths, source_paths, get_device(device), executor)
    return fit(option, target, sources, settings)


def fit(
    option: Option,
    target: Paths | Model,
    sources: Sources,
    settings: Settings,
    american_dates: int = 50,
    scatter: Scatter | None = None,
) -> Policy:
    if not isinstance(option, Option):
        raise ValueError(f"option is {checks.brief(option)}; give a regretopt.Option as the first argument.")
    named = _named(sources)
    with single_blas_thread():
        problem = _Problem.of(option, target, named, settings, american_dates)
        return problem.solve(named, scatter)


def _named(sources: Sources) -> dict[str, Source]:
    if isinstance(sources, Mapping):
        if "target" in sources:
            raise ValueError("a source is named 'target', which is the target's own name; rename it.")
        return {str(name): source for name, source in sources.items()}
    if not isinstance(sources, Sequence):
        raise ValueError(f"sources is {checks.brief(sources)}; give a list of paths, models or policies.")
    return {f"source {number}": source for number, source in enumerate(sources, 1)}


@dataclass(frozen=True, eq=False)
class _Problem:
    """Everything about a fit that the target decides: the dates, the inputs, and the floors under waiting."""

    target: Paths | Model
    settings: Settings
    schedule: Schedule
    scheme: Scheme
    inputs: Inputs
    floors: np.ndarray
    memory: RandomRecurrent | None
    own_states: int

    @classmethod
    def of(
        cls, option: Option, target: Paths | Model, sources: dict[str, Source], settings: Settings, american_dates: int
    ) -> "_Problem":
        method, scheme, european = settings.method, Scheme, None
        controls = method.controls and not method.raw
        if isinstance(target, Paths):
            schedule = Schedule.on_times(option, target.times, every=bool(method.memory))
            states = 0 if target.state is None or method.raw else target.state.shape[2]
            scheme = Replay(target, schedule, states, "the target")
            payoff = Payoff.of(option, target.prices[:, 0].mean(axis=0))
        else:
            schedule = Schedule.of(
                option, american_dates, target.dividend_times if isinstance(target, Market) else None
            )
            spot = scheme_of(target, np.zeros(1), settings.tolerance)
            payoff = Payoff.of(option, spot.start[: spot.assets])
            european = European.of(payoff, target, schedule.times) if controls else None
            if controls and european is None and not method.memory:
                schedule = schedule.with_hedge_dates()
            scheme = scheme_of(target, schedule.times, settings.tolerance)
        own_states, memory = len(scheme.start) - scheme.assets, None
        if method.memory and schedule.last:
            prices = _sample(target, scheme, settings, 256)[:, : scheme.assets]
            returns = scaled_returns(prices[:-1], prices[1:], np.diff(schedule.times)[:, None, None])
            memory = RandomRecurrent.draw(method.memory, schedule.last, float(returns.std()) or 1.0, settings.seed)
            scheme = remembering(scheme, memory, schedule.times)
        model = None if isinstance(target, Paths) else target
        inputs = Inputs.choose(
            payoff, model, len(scheme.start) - scheme.assets, scheme.variance, european, schedule.times
        )
        floors = np.zeros((schedule.last + 1, 2))
        if scheme.growth is not None and not method.raw:
            floors = payoff.floors(schedule, scheme.growth, scheme.cash, scheme.discounts)
        inputs = Inputs.unscaled(payoff) if method.raw else inputs
        return cls(target, settings, schedule, scheme, inputs, floors, memory, own_states)

    @property
    def sizes(self) -> sizing.Sizes:
        return sizing.Sizes(
            self.inputs.size, self.inputs.european is not None, self.settings.tolerance / self.settings.effort
        )

    def solve(self, sources: dict[str, Source], scatter: Scatter | None) -> Policy:
        settings, inputs, method = self.settings, self.inputs, self.settings.method
        stored = isinstance(self.target, Paths)
        decide = self.schedule.exercisable & (stored or self.schedule.times > 0)
        recorder = self._recorder(self.scheme, controlled=inputs.european is not None, scatter=scatter)
        wanted, affordable = self.sizes.paths(self.schedule.last), self.sizes.affordable(recorder.bytes_per_path)
        paths = len(self.target) if isinstance(self.target, Paths) else settings.training_paths
        shortfalls: tuple[str, ...] = ()
        if paths is None:
            # With nothing to decide, paths serve the hedges alone.
            paths = min(wanted, affordable) if decide[:-1].any() else min(wanted, 8192)
            if decide[:-1].any() and wanted > affordable:
                shortfalls = (
                    f"1 GB of memory holds {paths:,} of the {wanted:,} training paths that tolerance asks for",
                )
        settings.progress("Simulating", 0.0)
        target = self._ledger(recorder, paths)
        datasets: list[Ledger | Adviser] = [target]
        for number, (name, source) in enumerate(sources.items()):
            datasets.append(self._source(name, number, source, paths))
        rows = sum(data.trail.paths if isinstance(data, Ledger) else 2048 for data in datasets)
        regression = Regression(
            self._features(target.trail, rows), method.regression, method.raw, not recorder.controlled
        )
        induced = induce(datasets, decide, regression, lambda done: settings.progress("Fitting", done))
        hedges = None
        if recorder.instruments and target.hedge_features and not stored and not recorder.controlled:
            rules = [replace(rule, coef=rule.coef * inputs.payoff.unit) for rule in target.hedges]
            hedges = Hedges(recorder.instruments, target.hedge_features, rules)
        given = [data for data in (self.target, *sources.values()) if isinstance(data, Paths)]
        return Policy(
            schedule=self.schedule,
            inputs=inputs,
            features=regression.features,
            rules=induced.rules,
            floors=self.floors,
            discounts=self.scheme.discounts,
            hedges=hedges,
            memory=self.memory,
            datasets=("target", *sources),
            weights=induced.weights,
            training_paths=paths,
            marks=[marks_of(data, self.schedule) for data in given],
            shortfalls=shortfalls,
        )

    def _recorder(self, scheme: Scheme, controlled: bool = False, scatter: Scatter | None = None) -> Recorder:
        settings, method = self.settings, self.settings.method
        hedged = method.controls and not method.raw and scheme.surprises > 0
        instruments = self.inputs.instruments(scheme.surprises, scheme.by_asset) if hedged else None
        noise = settings.noise(Stream.TRAIN)
        return Recorder(scheme, self.inputs, self.floors, instruments, controlled, noise, settings.device, scatter)

    def _ledger(self, recorder: Recorder, paths: int) -> Ledger:
        features = None
        if recorder.instruments:
            units = self.sizes.hedge_units(recorder.instruments.size(self.inputs), paths)
            features = sizing.draw_network(self.inputs.size, units, self.settings.seed, constant=True)
        return Ledger(recorder.record(paths, self.settings.executor), features)

    def _source(self, name: str, number: int, source: Source, target_paths: int) -> Ledger | Adviser:
        settings, schedule = self.settings, self.schedule
        if isinstance(source, Policy):
            states = _sample(self.target, self.scheme, settings, min(target_paths, 1024))
            return adviser(source, name, self.inputs, schedule, self.floors, states, settings.seed)
        if not isinstance(source, Paths):
            noise = settings.noise(Stream.SOURCE.part(number))
            paths = settings.paths_of(name)
            source = draw_paths(source, schedule.times, paths, noise, settings.tolerance, settings.device, None)
        if source.assets != self.scheme.assets:
            raise ValueError(f"{name} has {source.assets} assets and the target {self.scheme.assets}; they must match.")
        needed = None if self.memory is None else np.ones_like(schedule.exercisable)
        scheme = remembering(Replay(source, schedule, self.own_states, name, needed), self.memory, schedule.times)
        return self._ledger(self._recorder(scheme), len(source))

    def _features(self, target: Trail, rows: int) -> FeatureMap:
        method, size = self.settings.method, self.inputs.size
        given: Any = method.features
        if given is None or isinstance(given, int):
            if method.raw:
                units = 300 if given is None else given
                return RandomNetwork.draw(size, units, "leaky_relu", seed=self.settings.seed, include_constant=True)
            units = self.sizes.units(rows) if given is None else given
            return sizing.draw_network(size, units, self.settings.seed, constant=method.regression is not None)
        if isinstance(given, RandomNetwork) and given.inputs != size:
            raise ValueError(f"features takes {given.inputs} inputs but this problem has {size}; draw it for {size}.")
        if isinstance(given, FeatureMap) or not len(target.x):
            return as_feature_map(given)
        x = target.x[-1, :, :4096]
        return as_feature_map(given, (x if method.raw else standardised(CPU, x, frame_of(x))[:size]).T.astype(float))


def _sample(target: Paths | Model, scheme: Scheme, settings: Settings, most: int) -> np.ndarray:
    """The states (dates, rows, paths) of the target's first training paths."""
    count = min(most, len(target)) if isinstance(target, Paths) else min(most, settings.training_paths or most)
    return trace(scheme, CPU, settings.noise(Stream.TRAIN), range(count))
