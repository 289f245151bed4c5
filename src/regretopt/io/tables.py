"""Reading CSV, TSV, Parquet and xlsx as people save them, whole or in batches, and writing CSV. See docs/files.md."""

import re
from collections.abc import Collection, Iterator
from os import PathLike
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from regretopt.features.columns import tidy
from regretopt.io.atomic import atomic_write
from regretopt.io.cells import Column, as_dates, as_numbers, as_text, classify
from regretopt.io.layout import find_layout, text_file, workbook_sheet

BATCH_CELLS = 1 << 20
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Table:
    """A table on disk, with its column `names`. Its frames are indexed by the row numbers that the file's owner sees.

    Numbers are floats or integers, dates are datetimes, and labels are strings. An empty cell is NaN. A stray cell
    among numbers or dates stays a string, in a column of objects, so that an unused column can never stop a job.
    """

    def __init__(self, path: str | PathLike[str], decimal: str | None = None, sheet: str | None = None) -> None:
        self.path = Path(path)
        if decimal not in (None, ".", ","):
            raise ValueError(f"decimal is {decimal!r}; give '.' or ','.")
        with self.path.open("rb") as file:
            magic = file.read(4)
        self._parquet = magic == b"PAR1"
        if self._parquet:
            self._stored = {tidy(name): name for name in _parquet_file(self.path).schema_arrow.names}
            self.names = [name for name in self._stored if not name.startswith("__index_level_")]
            return
        is_workbook = magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
        self._text = workbook_sheet(self.path, sheet) if is_workbook else text_file(self.path)
        self._layout = layout = find_layout(self._text)
        self.names = list(layout.names.values())
        self._columns = {i: classify([row[i] for row in layout.sample if i < len(row)]) for i in layout.names}
        self._decimal = decimal or self._decimal_mark()

    def find(self, name: str, role: str = "column") -> str:
        """The table's own spelling of a column's name. Letter case matters only where it tells two columns apart."""
        wanted = tidy(name)
        found = [wanted] if wanted in self.names else [n for n in self.names if n.casefold() == wanted.casefold()]
        if len(found) != 1:
            listed = ", ".join(map(repr, self.names[:30])) + ", …" * (len(self.names) > 30)
            raise ValueError(f"{role} {name!r} is not a column of {self.path}; its columns are {listed}.")
        return found[0]

    def batches(
        self, columns: list[str] | None = None, text: Collection[str] = (), numbers: Collection[str] = ()
    ) -> Iterator[pd.DataFrame]:
        """The rows of `columns` (all by default) in batches, less empty rows.

        Columns in `text` are read as labels, and those in `numbers` as numbers, whatever they look like.
        """
        columns = self.names if columns is None else columns
        rows = max(256, BATCH_CELLS // len(self.names))
        found = False
        for batch in (self._parquet_batches if self._parquet else self._text_batches)(columns, text, numbers, rows):
            found = True
            yield batch
        if not found:
            raise ValueError(f"{self.path} has a header but no rows; give a table with data.")

    def _decimal_mark(self) -> str:
        """The mark that most columns prove. A column such as 1,234 follows the others, or must be asked about."""
        proven = [column.marks[0] for column in self._columns.values() if len(column.marks) == 1]
        for index, column in self._columns.items():
            unclear = column.doubtful and ("," in column.doubtful or self._layout.separator == ";")
            if unclear and len(set(proven)) != 1:
                raise ValueError(
                    f"{self.path}: {column.doubtful} in column {self._layout.names[index]!r} could have a decimal or a "
                    "thousands separator; name the decimal mark with --decimal, or save without thousands separators."
                )
        return max(".,", key=proven.count)

    def _parquet_batches(
        self, columns: list[str], text: Collection[str], numbers: Collection[str], rows: int
    ) -> Iterator[pd.DataFrame]:
        first = 1
        for stored in _parquet_file(self.path).iter_batches(rows, columns=[self._stored[name] for name in columns]):
            batch = stored.to_pandas(ignore_metadata=True, date_as_object=False).set_axis(columns, axis=1)
            batch.index = pd.RangeIndex(first, first := first + len(batch))
            for name, field in zip(columns, stored.schema, strict=True):
                if name not in text and str(field.type).startswith(("decimal", "bool")):
                    batch[name] = batch[name].astype(float)
                elif name in text or batch[name].dtype.kind not in "iufM":
                    batch[name] = as_numbers(as_text(batch[name])) if name in numbers else as_text(batch[name])
            if len(batch):
                yield batch

    def _text_batches(
        self, columns: list[str], text: Collection[str], numbers: Collection[str], rows: int
    ) -> Iterator[pd.DataFrame]:
        layout = self._layout
        kinds = {i: Column("text") if name in text else self._columns[i] for i, name in layout.names.items()}
        position = {name: index for index, name in layout.names.items()}
        kinds |= {position[name]: Column("number") for name in numbers if kinds[position[name]].kind == "text"}
        for raw in self._checked(self._parsed(kinds, rows)):
            yield pd.DataFrame({name: self._convert(raw[position[name]], kinds[position[name]]) for name in columns})

    def _parsed(self, kinds: dict[int, Column], rows: int) -> Iterator[pd.DataFrame]:
        layout = self._layout
        # pandas reads plain numbers itself, unless their decimal mark is also the separator.
        mark = self._decimal if self._decimal != layout.separator else None
        slow = [i for i, column in kinds.items() if column.kind != "number" or mark not in column.marks]
        try:
            with self._text.open() as file:
                yield from pd.read_csv(
                    file,
                    sep=layout.separator,
                    header=None,
                    names=range(layout.width + 1),  # one more than any row should fill, to catch one that does
                    skiprows=layout.header,
                    dtype=dict.fromkeys(slow, object),
                    decimal=mark or ".",
                    keep_default_na=False,
                    na_values=[""],
                    skipinitialspace=True,
                    skip_blank_lines=False,
                    low_memory=False,
                    chunksize=rows,
                )
        except (pd.errors.ParserError, UnicodeError) as error:
            raise ValueError(f"{self.path} cannot be read as a table ({str(error).strip()}); correct it.") from None

    def _checked(self, chunks: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        """Number the rows and drop the empty ones. Refuse values under no header, and a row of totals."""
        layout, last, previous = self._layout, None, self._layout.header
        unnamed = [index for index in range(1, layout.width + 1) if index not in layout.names]
        for chunk in chunks:
            if not isinstance(chunk.index, pd.RangeIndex):
                raise ValueError(
                    f"{self.path} has a row with more cells than its header; quote cells that hold commas."
                )
            chunk.index += layout.header + 1
            chunk = chunk[chunk.notna().any(axis=1)]
            if (stray := chunk[unnamed].notna().any(axis=1)).any():
                raise ValueError(
                    f"{self.path}, row {stray.idxmax()}: a value stands under no header (the header is row "
                    f"{layout.header}); name its column, or quote a cell that holds {layout.separator!r}."
                )
            if chunk.empty:
                continue
            if len(layout.names) == 1 and chunk.index[-1] - previous > len(chunk):
                gap = pd.RangeIndex(previous + 1, chunk.index[-1]).difference(chunk.index)[0]
                raise ValueError(f"{self.path}, row {gap}: its only cell is empty; fill it in or delete the row.")
            last, previous = chunk.iloc[-1], chunk.index[-1]
            yield chunk
        if last is not None and _TOTAL.fullmatch(str(last.dropna().iloc[0]).strip()):
            raise ValueError(f"{self.path}, row {previous}: this looks like a row of totals, not data; delete it.")

    def _convert(self, cells: pd.Series, column: Column) -> pd.Series:
        if column.kind == "number":
            return as_numbers(cells, self._decimal if self._decimal in column.marks else column.marks[0])
        return as_dates(cells) if column.kind == "date" else as_text(cells)


def _parquet_file(path: Path) -> Any:
    try:
        import pyarrow.parquet
    except ImportError:
        raise ImportError(f"{path} is Parquet, which needs pyarrow; install regretopt's `parquet` extra.") from None
    return pyarrow.parquet.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False)


def read_table(
    path: str | PathLike[str], text: Collection[str] = (), decimal: str | None = None, sheet: str | None = None
) -> pd.DataFrame:
    """The whole of a `Table`, indexed by the file's own row numbers. Columns named in `text` are read as labels."""
    return pd.concat(Table(path, decimal, sheet).batches(text=text))


def write_csv(frame: pd.DataFrame, out: str | PathLike[str] | TextIO, header: bool = True) -> None:
    """Write CSV to a stream, or atomically to a file, such that no text can act as a formula or drive a terminal."""
    safe = frame.rename(columns=_inert)
    for index, dtype in enumerate(frame.dtypes):
        if dtype.kind not in "biufM":
            safe.isetitem(index, frame.iloc[:, index].astype(object).map(_inert))
    if isinstance(out, str | PathLike):
        with atomic_write(out) as temporary:
            safe.to_csv(temporary, index=False, header=header, compression=None)
    else:
        safe.to_csv(out, index=False, header=header, lineterminator="\n")


def _inert(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    cell = _CONTROL.sub(lambda found: repr(found[0])[1:-1], cell)
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
