"""A table's columns in their roles: the inputs, the labels, the weights and the groups."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from regretopt.features import Columns
from regretopt.features.columns import finite_numbers
from regretopt.io.tables import Table


@dataclass(frozen=True)
class TableRows:
    """`inputs` maps each input's name in the model to its name in the table. The rest are names in the table."""

    table: Table
    inputs: dict[str, str]
    text: tuple[str, ...]
    numbers: tuple[str, ...]
    y: tuple[str, ...] = ()
    weight: str | None = None
    group: str | None = None

    @classmethod
    def of(
        cls,
        table: Table,
        known: Columns | None = None,
        y: Sequence[str] = (),
        weight: str | None = None,
        group: str | None = None,
        drop: Sequence[str] = (),
        categorical: Sequence[str] = (),
    ) -> Self:
        """The inputs are the `known` columns of a model or a map, or else every column that has no other role."""
        y = tuple(table.find(name, "--y") for name in y)
        weight = None if weight is None else table.find(weight, "--weight")
        group = None if group is None else table.find(group, "--group")
        roles = [name for name in (*y, weight, group) if name is not None]
        taken = {*roles, *(table.find(name, "--drop") for name in drop)}
        names = (
            [name for name in table.names if name not in taken] if known is None or known.names is None else known.names
        )
        inputs = {name: table.find(name, "The model's input") for name in names}
        for name in roles:
            if name in inputs.values() or roles.count(name) > 1:
                raise ValueError(
                    f"Column {name!r} has two roles among the inputs, --y, --weight and --group; give it one."
                )
        if not inputs or (known is not None and len(inputs) != len(known.levels)):
            wanted = "at least one" if known is None else len(known.levels)
            raise ValueError(
                f"{table.path} has {len(inputs)} input columns; {wanted} must remain after --y and --drop."
            )
        if known is None:
            text, numbers = [table.find(name, "--categorical") for name in categorical], []
        else:
            kinds = list(zip(inputs.values(), known.levels, strict=True))
            text = [name for name, levels in kinds if levels is not None]
            numbers = [name for k, (name, levels) in enumerate(kinds) if levels is None and k not in known.dates]
        numbers += [name for name in roles if name != group]
        return cls(table, inputs, (*text, *filter(None, [group])), tuple(numbers), y, weight, group)

    @property
    def categorical(self) -> list[str]:
        """The inputs that were named as categories."""
        return [name for name, stored in self.inputs.items() if stored in self.text]

    def frames(self, extra: Sequence[str] = ()) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
        """Each batch as the model's inputs, and as it was read, with any unused `extra` columns as labels."""
        used = [*self.inputs.values(), *self.y, *filter(None, [self.weight, self.group])]
        added = [name for name in dict.fromkeys(extra) if name not in used]
        for frame in self.table.batches([*used, *added], [*self.text, *added], self.numbers):
            yield frame[list(self.inputs.values())].set_axis(list(self.inputs), axis=1), frame

    def batches(self) -> Iterator[tuple[Any, ...]]:
        """Each batch as the arguments of `fit`."""
        for X, frame in self.frames():
            y = np.column_stack([finite_numbers(frame[name]) for name in self.y])
            weight = None if self.weight is None else finite_numbers(frame[self.weight])
            if weight is not None and weight.min() < 0:
                raise ValueError(
                    f"Column {self.weight!r}, row {frame.index[weight.argmin()]} is a negative weight; fix it."
                )
            if self.group is not None and (empty := frame[self.group].isna()).any():
                raise ValueError(
                    f"Column {self.group!r}, row {empty.idxmax()} is empty; give the row's group, or delete it."
                )
            yield X, y[:, 0] if len(self.y) == 1 else y, weight, None if self.group is None else frame[self.group]
