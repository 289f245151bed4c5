"""What a fitted model took from each dataset, as a table and a plot."""

import math
from dataclasses import dataclass
from typing import Any

import pandas as pd

_SHOWN = 20


@dataclass(frozen=True, eq=False)
class Report:
    """`table` has a row for the target and then one for each source, by falling weight:

    rows     the dataset's size; empty for a pretrained model
    score    the mean squared error, on the target's rows, of the dataset's own model; the target's is cross-validated
    weight   its share in the model

    `error` is the model's cross-validated mean squared error, and `gain` is the share of the target's own error that
    the sources removed. Both are NaN where the settings were given and nothing was validated.
    """

    table: pd.DataFrame
    error: float
    gain: float

    @property
    def verdict(self) -> str:
        if math.isnan(self.gain):
            return "No estimate of the gain over the target alone"
        return f"Estimated gain over the target alone: {self.gain:.0%} of its mean squared error"

    def __str__(self) -> str:
        shown = self.table.head(_SHOWN).set_axis(self._labels(), axis=0)
        formats = {"score": "{:.4g}".format, "weight": "{:.3f}".format}
        lines = [shown.astype({"rows": object}).fillna({"rows": ""}).to_string(formatters=formats, na_rep="")]
        if len(rest := self.table.iloc[_SHOWN:]):
            lines.append(f"and {len(rest)} more sources, with a weight of {rest.weight.sum():.3f} in all")
        return "\n".join([*lines, f"{self.verdict}."])

    __repr__ = __str__

    def plot(self) -> Any:
        """A matplotlib figure of the weights and scores of the datasets that count most."""
        try:
            from matplotlib.figure import Figure
        except ImportError:
            raise ImportError("Plots need matplotlib; install regretopt with its `plot` extra.") from None
        shown = self.table.head(_SHOWN)
        figure = Figure(figsize=(9, 1.6 + 0.26 * len(shown)), layout="constrained")
        weights, scores = figure.subplots(1, 2, sharey=True)
        places, colours = range(len(shown)), ["tab:orange"] + ["tab:blue"] * (len(shown) - 1)
        weights.barh(places, shown.weight, color=colours)
        weights.set_yticks(places, self._labels(), parse_math=False)
        weights.set(xlabel="Weight", ylim=(len(shown) - 0.4, -0.6))
        scores.scatter(shown.score, places, color=colours, zorder=3)
        scores.set(xlabel="Mean squared error on the target")
        if shown.score.max() > 100 * shown.score.min() > 0:
            scores.set_xscale("log")
            scores.tick_params(axis="x", which="minor", labelbottom=False)
        scores.grid(axis="y", color="0.92")
        if not math.isnan(self.error):
            scores.axvline(self.error, color="0.3", linestyle="--", label="combined model")
            scores.legend(loc="lower left", bbox_to_anchor=(0, 1), frameon=False, borderpad=0)
        figure.suptitle(self.verdict)
        return figure

    def _labels(self) -> list[str]:
        """One printable line for each dataset."""
        labels = [repr(str(name))[1:-1][:60] for name in self.table.index[:_SHOWN]]
        return ["target" if labels[0] == "target" else f"{labels[0]} (target)", *labels[1:]]
