"""Where a table sits in a text file or a workbook: the encoding, the separator, the sheet and the header row."""

import csv
import io
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO

import charset_normalizer
import pandas as pd

from regretopt.features.columns import tidy
from regretopt.io.cells import classify

_SAMPLE_ROWS = 1000
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # strictest first: almost any bytes are valid Windows-1252


@dataclass(frozen=True)
class Text:
    """A text file, or a sheet that has been turned into CSV `content`."""

    path: Path
    encoding: str = "utf_8"
    content: str | None = None

    def open(self) -> TextIO:
        return self.path.open(encoding=self.encoding) if self.content is None else io.StringIO(self.content)


@dataclass(frozen=True)
class Layout:
    """`names` maps a field's position to its header, which is record number `header` of the file, from 1."""

    separator: str
    header: int
    names: dict[int, str]
    width: int
    sample: list[list[str]]


def text_file(path: Path) -> Text:
    with path.open("rb") as file:
        # Encodings agree on plain ASCII, so only a stretch that holds something else can tell them apart.
        blocks = iter(lambda: b"".join(file.readlines(1 << 20)), b"")
        sample = next((block for block in blocks if not block.isascii()), b"")
    if sample.startswith(b"\xff\xfe"):
        sample += b"\0" * (len(sample) % 2)  # the block ended half way through a UTF-16 line end
    matches = charset_normalizer.from_bytes(sample, cp_isolation=_ENCODINGS, threshold=10.0)
    if not matches:
        raise ValueError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252; save it as CSV in UTF-8 or as xlsx.")
    encoding = min((match.encoding for match in matches), key=_ENCODINGS.index)
    return Text(path, "utf_8_sig" if encoding == "utf_8" else encoding)


def workbook_sheet(path: Path, sheet: str | None) -> Text:
    """The named sheet, or the one that holds nearly all of the workbook's cells."""
    from python_calamine import CalamineError

    try:
        sheets = pd.read_excel(path, None, header=None, dtype=object, na_filter=False, engine="calamine")
    except CalamineError as error:
        raise ValueError(f"{path} is not a readable workbook ({error}); save it again.") from None
    sizes = {name: int((cells != "").sum().sum()) for name, cells in sheets.items()}
    large = [name for name, size in sizes.items() if 4 * size >= max(sizes.values()) and size] or list(sheets)[:1]
    if sheet not in (None, *sheets) or (sheet is None and len(large) > 1):
        asked = "several tables" if sheet is None else f"no sheet {sheet!r}"
        raise ValueError(f"{path} has {asked}; choose one of {', '.join(map(repr, sheets))} with --sheet.")
    return Text(path, content=sheets[sheet or large[0]].to_csv(header=False, index=False, lineterminator="\n"))


def find_layout(text: Text) -> Layout:
    with text.open() as file:
        lines = list(islice(file, _SAMPLE_ROWS))
    if lines and lines[0].count("\0") > 1:
        raise ValueError(f"{text.path} is binary, or UTF-16 with no byte-order mark; save it as CSV in UTF-8.")
    readings = {mark: _records(lines, mark) for mark in ("\t;|," if text.content is None else ",")}
    separator = max(
        readings, key=lambda mark: (_regularity(readings[mark]), mark == ";" and not _regularity(readings[","]))
    )
    records = readings[separator]
    filled = [{index for index, cell in enumerate(record) if cell.strip()} for record in records]
    if not any(filled):
        raise ValueError(f"{text.path} is empty; give a table with a header row.")
    # A title fills a cell or two. A header names the usual columns, except perhaps a first one of row numbers.
    usual = Counter(len(cells) for cells in filled if cells)
    full = max(count for count, rows in usual.items() if 4 * rows >= max(usual.values()))
    headers = [row for row, cells in enumerate(filled) if len(cells) + (0 not in cells and len(cells) > 0) >= full]
    header = headers[0]
    if header and all(classify([records[header][index]]).kind != "text" for index in filled[header]):
        raise ValueError(
            f"{text.path}: row {header + 1} holds values, and no row above it names them all; give every column a "
            "header, and quote any number that has a decimal comma."
        )
    names = {index: tidy(records[header][index]) for index in sorted(filled[header])}
    for name, count in Counter(names.values()).items():
        if count > 1:
            raise ValueError(
                f"{text.path} has {count} columns named {name!r} in row {header + 1}; give each its own name."
            )
    return Layout(separator, header + 1, names, max(map(len, records[header:])), records[header + 1 :])


def _records(lines: list[str], separator: str) -> list[list[str]]:
    try:
        return list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return []


def _regularity(records: list[list[str]]) -> int:
    """How many records share the commonest number of fields above one."""
    return max(Counter(len(record) for record in records if len(record) > 1).values(), default=0)
