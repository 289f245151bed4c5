"""Writing a report's CSV file and its plot."""

import csv
from importlib.util import find_spec
from pathlib import Path

from regretopt.io.atomic import atomic_write
from regretopt.paper.report import Report


def write_csv(report: Report, path: Path) -> None:
    with atomic_write(path) as temporary, temporary.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(report.records[0]))
        writer.writeheader()
        writer.writerows(report.records)


def write_plot(report: Report, kind: str, path: Path) -> bool:
    """Draw the report with the function `kind` of `plots`. Return False, writing nothing, if matplotlib is missing."""
    if find_spec("matplotlib") is None:
        return False
    from regretopt.paper import plots

    with atomic_write(path) as temporary:
        getattr(plots, kind)(report).savefig(temporary, dpi=110)
    return True
