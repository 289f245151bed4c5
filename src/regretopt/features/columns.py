"""A table's columns as numbers: the linear feature map, and the first step of the other built-in ones."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from regretopt.features.base import FeatureMap, as_rows

MOST_LEVELS = 64
# A number as text, perhaps with a unit or a currency, or a date as text. A padded code such as 007 is a label.
_MEASUREMENT = re.compile(r"(?!0\d+$)[^\w\s]{0,3}\s?\d[\d.,:/ -]*(\D{1,10}(\d{2,4})?)?")


@dataclass(frozen=True, eq=False)
class Columns(FeatureMap):
    """Numbers pass through, and dates become days since 1970. A categorical column becomes one indicator for each of
    its `levels`, and one more for every other value. `levels` holds None for a column that is not categorical, and
    `dates` the positions of the dates.

    With `names`, a frame's columns are found by name; otherwise, and for arrays, by position.
    """

    names: tuple[str, ...] | None
    levels: tuple[tuple[str, ...] | None, ...]
    dates: tuple[int, ...] = ()

    @classmethod
    def of(cls, X: Any, categorical: Collection[str | int] = (), least: int = 2) -> Self:
        """Text, pandas categories and the columns in `categorical` are categories. A level needs `least` rows."""
        if isinstance(X, np.ndarray) and X.dtype.kind in "biuf" and not len(categorical):
            return cls(None, (None,) * X.shape[1])
        frame = as_frame(X)
        names = tuple(frame.columns) if all(isinstance(name, str) for name in frame.columns) else None
        for wanted in categorical:
            if wanted not in (*(names or ()), *range(frame.shape[1])):
                raise ValueError(
                    f"categorical holds {wanted!r}, which is not a column of X; give a name or a position."
                )
        levels: list[tuple[str, ...] | None] = []
        for position, (name, cells) in enumerate(frame.items()):
            is_label = name in categorical or position in categorical or cells.dtype.name == "category"
            if not (is_label or (cells.dtype.kind == "O" and all(isinstance(v, str) for v in cells.dropna()))):
                levels.append(None)
                continue
            codes, labels = label_codes(cells)
            if not is_label:
                _refuse_measurements(name, labels[:-1], len(cells))
            counts: Counter[str] = Counter()
            for label, count in zip(labels, np.bincount(codes, minlength=len(labels)), strict=True):
                counts[label] += count
            common = sorted(counts, key=lambda label: (-counts[label], label))[:MOST_LEVELS]
            levels.append(tuple(sorted(label for label in common if counts[label] >= least)))
        dates = [k for k, (_, cells) in enumerate(frame.items()) if levels[k] is None and _holds_dates(cells)]
        return cls(names, tuple(levels), tuple(dates))

    @property
    def columns(self) -> Self:
        return self

    @property
    def labels(self) -> list[str]:
        """A name for each feature."""
        names = self.names or [f"x{position}" for position in range(len(self.levels))]
        return [
            name if level is None else f"{name}={level}"
            for name, levels in zip(names, self.levels, strict=True)
            for level in ((None,) if levels is None else (*levels, "(other)"))
        ]

    @property
    def blocks(self) -> np.ndarray:
        return np.zeros(sum(1 if levels is None else len(levels) + 1 for levels in self.levels), dtype=int)

    def transform(self, X: Any) -> np.ndarray:
        if isinstance(X, np.ndarray) and X.dtype.kind in "biuf" and self.levels.count(None) == len(self.levels):
            return as_rows(X, len(self.levels))
        frame = as_frame(X)
        if self.names and all(isinstance(name, str) for name in frame.columns):
            if missing := [name for name in self.names if name not in frame.columns]:
                raise ValueError(f"X has no column {missing[0]!r}; this feature map needs {', '.join(self.names)}.")
            frame = frame[list(self.names)]
        if frame.shape[1] != len(self.levels):
            raise ValueError(f"X has {frame.shape[1]} columns; this feature map needs {len(self.levels)}.")
        features, start = np.zeros((len(frame), len(self.blocks)), order="F"), 0
        for position, ((_, cells), levels) in enumerate(zip(frame.items(), self.levels, strict=True)):
            if levels is None:
                features[:, start] = finite_numbers(cells, position in self.dates)
            else:
                codes, labels = label_codes(cells)
                slots = {level: slot for slot, level in enumerate(levels)}
                chosen = np.array([slots.get(label, len(levels)) for label in labels])[codes]
                features[np.arange(len(frame)), start + chosen] = 1.0
            start += 1 if levels is None else len(levels) + 1
        return features


def _refuse_measurements(name: Any, labels: list[str], rows: int) -> None:
    """Amounts such as "$12" would silently become categories, most of which no new row would match."""
    found = list(filter(_MEASUREMENT.fullmatch, labels[:1000]))
    if len(labels) > min(12, max(rows / 2, 3)) and 2 * len(found) > len(labels[:1000]):
        raise ValueError(
            f"Column {name!r} holds text such as {found[0]!r}. Give plain numbers with no unit, or dates (2024-01-31 "
            "in a file); or drop the column, or name it in `categorical` (--drop, --categorical)."
        )


def as_frame(X: Any) -> Any:
    """A pandas frame, from one, from a polars frame, or from rows."""
    import pandas as pd

    if isinstance(X, pd.DataFrame):
        return X
    if hasattr(X, "get_columns"):
        return pd.DataFrame({column.name: column.to_numpy() for column in X.get_columns()})
    return pd.DataFrame(X).infer_objects()


def tidy(text: str) -> str:
    """A label without the differences that nobody sees: surrounding spaces, and how accents are stored."""
    return unicodedata.normalize("NFC", text).strip()


def label_codes(cells: Any) -> tuple[np.ndarray, list[str]]:
    """A pandas column as indices into tidy labels. An empty cell is "", and a whole number has no point."""
    codes, values = cells.factorize()
    labels = [tidy(str(int(v) if isinstance(v, float) and v.is_integer() else v)) for v in values]
    return np.where(codes < 0, len(labels), codes), [*labels, ""]


def _holds_dates(cells: Any) -> bool:
    return cells.dtype.kind in "MO" and any(hasattr(cell, "isoformat") for cell in cells.head(100).dropna())


def finite_numbers(cells: Any, dated: bool = False) -> np.ndarray:
    """A pandas column of numbers, or of dates, as finite floats; or an error that names the first cell that is not."""
    import pandas as pd

    if dated != _holds_dates(cells):
        values = pd.Series(np.nan, cells.index)
    elif dated:
        times = pd.to_datetime(cells, errors="coerce", utc=True, format="ISO8601")
        values = (times - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)
    elif cells.dtype.kind == "m":
        values = cells / pd.Timedelta(days=1)
    else:
        # Text is never read as a number here: whoever read the file knew its decimal mark, and left this cell as text.
        values = cells if cells.dtype.kind != "O" else cells.astype(object).mask([isinstance(v, str) for v in cells])
    numbers = values.to_numpy(np.float64, na_value=np.nan)
    if not np.isfinite(numbers).all():
        row = int(np.argmin(np.isfinite(numbers)))
        found = "empty or NaN" if pd.isna(cells.iloc[row]) else repr(str(cells.iloc[row]))
        wanted = "a date like 2024-01-31" if dated else "a finite number"
        raise ValueError(
            f"Column {cells.name!r}, row {cells.index[row]} is {found}, where {wanted} is needed; "
            "correct the cell or delete the row."
        )
    return numbers
