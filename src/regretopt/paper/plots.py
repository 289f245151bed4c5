"""A figure for each experiment, drawn from its report's records. Importing this needs matplotlib."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from regretopt.paper.convergence import FIGURE_3_LAMBDAS, STEPS
from regretopt.paper.report import Report

_COLOURS = {"RO": "#0072B2", "ARO": "#E69F00", "GD": "#009E73"}


def table(report: Report) -> Figure:
    ours = _columns(report)
    figure, (axes,) = _panels(report, 1, (7.0, 1.4 + 0.26 * len(report.records)))
    rows = np.arange(len(report.records))
    for prefix, label, colour, shift in (("", "regretopt", "#0072B2", -0.17), ("paper_", "paper", "#D55E00", 0.17)):
        axes.hlines(rows + shift, ours[f"{prefix}low"], ours[f"{prefix}high"], color=colour)
        axes.plot(ours["paper" if prefix else "rp"], rows + shift, "o", color=colour, markersize=3, label=label)
    axes.set_yticks(rows, ours["method"])
    axes.set(xlabel="price relative to LO-1, with 95% intervals", ylim=(len(rows) - 0.4, -0.6))
    axes.legend()
    return figure


def figure2(report: Report) -> Figure:
    figure, panels = _panels(report, 3, (12.0, 3.8))
    _trajectories(panels[0], report, ["GD", "RO", "ARO"], "all steps")
    _trajectories(panels[1], report, ["GD", "RO", "ARO"], f"the first {STEPS} steps", last=STEPS)
    _trajectories(panels[2], report, ["RO", "ARO"], f"steps {STEPS // 2} to {STEPS}", first=STEPS // 2)
    panels[0].legend(ncols=2, fontsize="small")
    return figure


def figure3(report: Report) -> Figure:
    figure, panels = _panels(report, 3, (12.0, 3.8))
    weak, strong = ([f"{name} lambda={lam:g}" for name in ("RO", "ARO")] for lam in FIGURE_3_LAMBDAS)
    _trajectories(panels[0], report, weak, f"λ = {FIGURE_3_LAMBDAS[0]:g}")
    _trajectories(panels[1], report, strong, f"λ = {FIGURE_3_LAMBDAS[1]:g}")
    _trajectories(panels[2], report, strong, f"λ = {FIGURE_3_LAMBDAS[1]:g}, the last 10 steps", first=STEPS - 10)
    panels[0].legend(fontsize="small")
    return figure


def robustness(report: Report) -> Figure:
    figure, (energy, predictions) = _panels(report, 2, (10.0, 4.2))
    for attack, colour in (("adversarial", "#D55E00"), ("random", "#0072B2")):
        for weights, marker in (("fixed", "o"), ("recomputed", "+")):
            columns = _columns(report, attack=attack, weights=weights)
            for axes, name in ((energy, "energy"), (predictions, "predictions")):
                label = f"{attack}, weights {weights}"
                axes.loglog(columns["size"], columns[name], marker, color=colour, fillstyle="none", label=label)
    columns = _columns(report)
    energy.loglog(np.sort(columns["size"]), np.sort(columns["bound"]), "k", linewidth=1, label="first-order bound")
    size = r"$\varepsilon\sqrt{\bar{N}q}$"
    energy.set(xlabel=size, ylabel="absolute change in the optimal energy")
    predictions.set(xlabel=size, ylabel="RMS change in the target's predictions")
    energy.legend(fontsize="small")
    return figure


def acceleration(report: Report) -> Figure:
    figure, panels = _panels(report, 2, (10.0, 3.8))
    for axes, name in zip(panels, ("energy", "increments"), strict=True):
        for lam in np.unique(_columns(report)["lambda"]):
            columns = _columns(report, **{"lambda": lam})
            axes.plot(columns["imbalance"], columns[name], "o-", label=f"λ = {lam:g}")
        axes.set_xscale("symlog", linthresh=1e-2, linscale=0.5)
        axes.set_yscale("symlog", linthresh=1e-2 if name == "energy" else 1.0, linscale=0.5)
        axes.set(xlabel=r"$\max_i |w_i - 1/N|$", ylabel=f"gap in {name}")
    panels[0].legend()
    return figure


def _panels(report: Report, count: int, size: tuple[float, float]) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=size, layout="constrained")
    figure.suptitle(report.title)
    panels = list(figure.subplots(1, count, squeeze=False)[0])
    for axes in panels:
        axes.grid(alpha=0.25)
    return figure, panels


def _columns(report: Report, **match: Any) -> dict[str, np.ndarray]:
    """The records that have the given values, as one array a column, with NaN for what is missing."""
    records = [record for record in report.records if match.items() <= record.items()]
    return {name: np.array([np.nan if one[name] is None else one[name] for one in records]) for name in records[0]}


def _trajectories(
    axes: Axes, report: Report, methods: list[str], title: str, first: int = 0, last: float = np.inf
) -> None:
    """Means over the runs, in a band of one standard deviation."""
    for method in methods:
        columns, name = _columns(report, method=method), method.split()[0]
        shown = (first <= columns["step"]) & (columns["step"] <= last)
        for quantity, style in (("loss", "-"), ("energy", "--")):
            steps, mean, spread = (columns[key][shown] for key in ("step", quantity, f"{quantity}_sd"))
            width = 2.8 if name == "RO" else 1.3  # ARO is drawn over RO, and would hide it
            axes.plot(steps, mean, style, color=_COLOURS[name], linewidth=width, label=f"{name} {quantity}")
            axes.fill_between(steps, mean - spread, mean + spread, color=_COLOURS[name], alpha=0.1, linewidth=0)
    axes.set(title=title, xlabel="step")
