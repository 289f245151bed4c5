"""What the cells of a text table mean: numbers in either notation, dates, truth values or labels."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from regretopt.features.columns import label_codes, tidy


def _number(decimal: str, grouping: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{grouping} ']\d{{3}})+"
    return re.compile(rf"[-+]?(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?", re.ASCII)


_NUMBER = {".": _number(".", ","), ",": _number(",", ".")}
_DATE = re.compile(r"\d{4}([-/])\d\d\1\d\d([ T].*)?")
_PADDED = re.compile(r"0\d+")
_TRUTH = {"true": 1.0, "false": 0.0}
_BLANK = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?", "inf", "-inf"}


@dataclass(frozen=True)
class Column:
    """How to read one column. `marks` are the decimal marks under which its sample reads as numbers."""

    kind: Literal["number", "date", "text"]
    marks: tuple[str, ...] = (".", ",")
    doubtful: str | None = None  # a cell, such as 1,234, whose value depends on the mark


def classify(sample: list[str]) -> Column:
    """A column holds numbers, or dates, if half its cells do. Stray cells are reported where the column is used."""
    cells = [cell for cell in map(_plain, sample) if cell.lower() not in _BLANK]
    if not cells:
        return Column("text" if any(map(str.strip, sample)) else "number")
    if 2 * sum(bool(_DATE.fullmatch(cell)) for cell in cells) > len(cells):
        return Column("date")
    if all(cell.lower() in _TRUTH for cell in cells):
        return Column("number")
    counts = {mark: sum(bool(pattern.fullmatch(cell)) for cell in cells) for mark, pattern in _NUMBER.items()}
    best = max(counts.values())
    if 2 * best < len(cells) or any(map(_PADDED.fullmatch, cells)):
        return Column("text")
    marks = tuple(mark for mark, count in counts.items() if count == best)
    doubtful = (cell for cell in cells if {*cell} & {*marks} and all(_NUMBER[m].fullmatch(cell) for m in _NUMBER))
    return Column("number", marks, next(doubtful, None) if len(marks) > 1 else None)


def as_text(cells: pd.Series) -> pd.Series:
    """Tidy labels, with NaN for an empty cell."""
    codes, labels = label_codes(cells)
    return pd.Series(np.array([label or np.nan for label in labels], dtype=object)[codes], cells.index, dtype=object)


def as_numbers(cells: pd.Series, mark: str = ".") -> pd.Series:
    """Numbers. A cell that is not one stays text, in a column of objects, for the caller to report."""
    if cells.dtype.kind in "biuf":
        return cells.astype(float) if cells.dtype.kind == "b" else cells
    return pd.Series([_value(cell, mark) for cell in cells], cells.index, dtype=object).infer_objects()


def as_dates(cells: pd.Series) -> pd.Series:
    """Times in UTC, without a zone. As with numbers, a cell that is not one stays text."""
    text = as_text(cells)
    dates = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True).dt.tz_localize(None)
    stray = dates.isna() & text.notna()
    return dates.astype(object).mask(stray, text) if stray.any() else dates


def _plain(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).strip().replace("−", "-")


def _value(cell: object, mark: str) -> object:
    if not isinstance(cell, str):
        return float(cell) if isinstance(cell, bool) else cell
    text = _plain(cell)
    if _NUMBER[mark].fullmatch(text):
        return float(re.sub("[, ']", "", text) if mark == "." else re.sub("[. ']", "", text).replace(",", "."))
    return _TRUTH.get(text.lower(), tidy(cell) or np.nan)
