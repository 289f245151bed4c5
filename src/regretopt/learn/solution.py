"""From the datasets' summaries to a model: by the automatic default, or by the paper's method with given settings."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from regretopt.core.auto import fit_target
from regretopt.core.auto_target import Target
from regretopt.core.solver import regret_optimal
from regretopt.core.summary import Summary
from regretopt.learn.sources import Pretrained
from regretopt.learn.streaming import Part, Wide, as_summary


@dataclass(frozen=True, eq=False)
class Solution:
    """A model for k outputs on N datasets, the target first. Errors are mean squares on the target's rows.

    coef (k, p), intercept (k,), weights (k, N), scores (k, N), and the validation `error` (k,) and `residuals`
    (k, n), which the paper's method leaves NaN and empty. Residuals are kept as sizes, in ascending order.
    """

    coef: np.ndarray
    intercept: np.ndarray
    weights: np.ndarray
    scores: np.ndarray
    error: np.ndarray
    residuals: np.ndarray


def automatic(target: Target, sources: list[Part | Pretrained], blocks: np.ndarray | None, intercept: bool) -> Solution:
    """Each output gets its own weights."""
    blocks = np.zeros(len(target.summary.mean), dtype=int) if blocks is None else blocks
    fits = []
    for k in range(target.summary.y_mean.size):
        own = target.output(k)
        others = [
            source.output(k).imitation(own.summary) if isinstance(source, Pretrained) else as_summary(source).output(k)
            for source in sources
        ]
        fits.append(fit_target(own, others, blocks, intercept))
    columns = [
        np.array([getattr(fit, name) for fit in fits]) for name in ("coef", "intercept", "weights", "scores", "error")
    ]
    # Repeated rows count once, and which rows repeat may depend on the output.
    count = max(len(fit.residuals) for fit in fits)
    sizes = [np.sort(np.resize(np.abs(fit.residuals), count)) for fit in fits]
    return Solution(*columns, np.array(sizes))  # type: ignore[call-arg]


def explicit(target: Part, sources: list[Part | Pretrained], settings: dict[str, Any], intercept: bool) -> Solution:
    """Algorithms 1 and 2. With an intercept each dataset is first centred on its own means."""
    kappa: Any = settings.get("kappa", regret_optimal.__kwdefaults__["kappa"])  # type: ignore[index]
    parts = [_imitation(s, as_summary(target), kappa) if isinstance(s, Pretrained) else s for s in sources]
    prepared = [_prepared(part, intercept) for part in (target, *parts)]
    run = regret_optimal([data for data, _, _ in prepared], **settings)
    coef, (_, mean, y_mean) = run.coef.reshape(len(run.coef), -1).T, prepared[0]
    k = len(coef)
    weights, scores = np.tile(run.weights, (k, 1)), np.tile(run.sharing.scores / k, (k, 1))
    return Solution(coef, y_mean - coef @ mean, weights, scores, np.full(k, np.nan), np.empty((k, 0)))


def _prepared(part: Part, intercept: bool) -> tuple[Any, np.ndarray, np.ndarray]:
    """The dataset as the solver takes it, with one column of y for each output, and the means that were removed."""
    if isinstance(part, Wide):
        y = part.y.reshape(len(part.y), -1)
        y_mean = intercept * y.mean(axis=0)
        return (part.U, y - y_mean), part.mean, y_mean
    summary = as_summary(part)
    mean, y_mean = intercept * summary.mean, intercept * summary.y_mean.reshape(-1)
    return (
        replace(
            summary,
            mean=summary.mean - mean,
            y_mean=summary.y_mean.reshape(-1) - y_mean,
            cross=summary.cross.reshape(len(mean), -1),
            y_scatter=summary.y_scatter.reshape(-1),
        ),
        mean,
        y_mean,
    )


def _imitation(model: Pretrained, target: Summary, kappa: float) -> Summary:
    """One summary for all outputs, on the features' spread that suits the first."""
    first = model.output(0).imitation(target.output(0), kappa)
    coef = model.coef.reshape(len(model.coef), -1)
    cross = first.gram @ coef + kappa * coef
    return replace(first, y_mean=first.mean @ coef + model.intercept, cross=cross, y_scatter=np.vecdot(coef.T, cross.T))
