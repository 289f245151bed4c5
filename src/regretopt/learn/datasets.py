"""What a fitted estimator keeps of its datasets, so that rows and sources can come and go."""

from collections.abc import Hashable, Iterable
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from regretopt.core.auto_target import Target
from regretopt.core.summary import Summary
from regretopt.features import FeatureMap
from regretopt.learn.batch import Batch, listing
from regretopt.learn.limits import require_within_limits
from regretopt.learn.solution import Solution, automatic, explicit
from regretopt.learn.sources import Pretrained, Source, content, require_same_map, shape_of
from regretopt.learn.streaming import OWN, Part, Wide, add_batches, as_summary


@dataclass(frozen=True, eq=False)
class Datasets:
    """Datasets under one frozen map: `parts` came as rows, the target's among them, and `given` as `sources`.

    `settings` are the paper's, and are empty for the automatic default. `outputs` is the shape of one row of y.
    """

    features: FeatureMap
    settings: dict[str, Any]
    intercept: bool
    outputs: tuple[int, ...]
    parts: dict[Hashable, Part] = field(default_factory=dict)
    given: dict[Hashable, Source] = field(default_factory=dict)

    @property
    def has_target(self) -> bool:
        return OWN in self.parts

    @property
    def sources(self) -> dict[Hashable, Part | Pretrained]:
        return {**{name: part for name, part in self.parts.items() if name != OWN}, **self.given}

    def rows(self) -> list[int | None]:
        """The size of each dataset, the target first."""
        return [
            None if isinstance(part, Pretrained) else len(part.y) if isinstance(part, Wide) else as_summary(part).rows
            for part in (self.parts[OWN], *self.sources.values())
        ]

    def with_rows(
        self, batches: Iterable[Batch], held_out: np.ndarray | None = None, executor: Executor | None = None
    ) -> Self:
        def checked(batch: Batch) -> Batch:
            if batch.y.shape[1:] != self.outputs:
                raise ValueError(
                    f"y has shape {batch.y.shape}, but earlier rows had {('n', *self.outputs)}; match them."
                )
            for name in self.given.keys() & set(batch.names):
                raise ValueError(f"Source {name!r} is given twice, as rows and in `sources`; drop or rename one.")
            return batch

        parts = add_batches(
            self.parts, self.features, map(checked, batches), not self.settings, self.intercept, held_out, executor
        )
        return replace(self, parts=parts)

    def with_sources(self, sources: dict[Hashable, Source]) -> Self:
        given = dict(self.given)
        for name, source in sources.items():
            if source.features is not None:
                require_same_map(repr(name), source.features, "this model", self.features)
            if name == "sources[0]" and self.given:  # one more without a name of its own
                name = next(label for k in range(len(given) + 1) if (label := f"sources[{k}]") not in given)
            if name in given or name in self.parts:
                raise ValueError(f"Source {name!r} is given twice; remove the earlier one, or give another name.")
            given[name] = source
        return replace(self, given=given)

    def without(self, name: Hashable) -> Self:
        if name not in self.sources:
            raise ValueError(f"name is {name!r}, which is not a source; the sources are {listing([*self.sources])}.")
        parts, given = ({key: value for key, value in kept.items() if key != name} for kept in (self.parts, self.given))
        return replace(self, parts=parts, given=given)  # type: ignore[arg-type]

    def solve(self) -> Solution:
        target, sources = self.parts[OWN], list(self.sources.values())
        if self.given:
            self._check_given(as_summary(target))
        if isinstance(target, Target):
            return automatic(target, sources, self.features.blocks, self.intercept)
        return explicit(target, sources, self.settings, self.intercept)

    def _check_given(self, target: Summary) -> None:
        """Refuse a source that does not match the target's shape, or that repeats another dataset."""
        require_within_limits(len(target.mean), len(self.parts) + len(self.given))
        seen = {
            content(as_summary(part)): "the target" if name == OWN else repr(name) for name, part in self.parts.items()
        }
        for name, source in self.given.items():
            if shape_of(source) != shape_of(target):
                raise ValueError(
                    f"Source {name!r} has (features, outputs) {shape_of(source)}, but the target has "
                    f"{shape_of(target)}; make it with the same feature map, and give that map as `features`."
                )
            if (earlier := seen.setdefault(content(source), repr(name))) != repr(name):
                raise ValueError(f"Source {name!r} is given twice: it holds the same data as {earlier}; drop one.")
