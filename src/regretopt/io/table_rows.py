"""A table's columns in their roles: the inputs, the labels, the weights and the groups."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from regretopt.features import Columns
from regretopt.features.columns import finite_numbers
from regretopt.io.tables import Table

# A number with a unit or a currency, or a date in a local order.
_MEASUREMENT = re.compile(r"(?!0\d+$)[^\w\s]{0,3}\s?\d[\d.,:/ -]*(\D{1,10}(\d{2,4})?)?")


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
            _refuse_measurements(table, [name for name in inputs if name not in text])
        else:
            kinds = list(zip(inputs.values(), known.levels, strict=True))
            text = [name for name, levels in kinds if levels is not None]
            numbers = [name for k, (name, levels) in enumerate(kinds) if levels is None and k not in known.dates]
        numbers += [name for name in roles if name != group]
        return cls(table, inputs, (*text, *filter(None, [group])), tuple(numbers), y, weight, group)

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


def _refuse_measurements(table: Table, names: list[str]) -> None:
    """Amounts such as "$12" would silently become categories, most of which no new row would match."""
    for name, cells in next(table.batches(names)).head(1000).items() if names else ():
        values = cells.dropna().unique()
        if not all(isinstance(value, str) for value in values) or len(values) <= min(12, len(cells) / 2):
            continue
        if 2 * len(found := list(filter(_MEASUREMENT.fullmatch, values))) > len(values):
            raise ValueError(
                f"Column {name!r} holds text such as {found[0]!r}. Write plain numbers with no unit, or dates like "
                "2024-01-31; or name the column with --categorical or --drop."
            )
