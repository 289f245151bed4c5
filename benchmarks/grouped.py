"""Grouped datasets for the learner's benchmarks: a folder of CSV files with columns `dataset` and `y`, or made up."""

from pathlib import Path

import numpy as np
import pandas as pd


def made_up(groups, rows, inputs, seed=0):
    """Groups that share a curved response, and differ in level, in scale and in one slope."""
    rng = np.random.default_rng(seed)
    X, group = rng.standard_normal((groups * rows, inputs)), np.repeat(np.arange(groups), rows)
    level, scale, slope = rng.standard_normal((3, groups))[:, group]
    shared = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + X @ rng.standard_normal(inputs) / np.sqrt(inputs)
    y = level + (1 + 0.2 * scale) * shared + 0.5 * slope * X[:, 3] + 0.5 * rng.standard_normal(len(X))
    return X, y, np.char.add("g", group.astype(str))


def datasets(folder=None):
    """(X, y, group) by name."""
    if folder is None:
        shapes = [(30, 300, 12), (100, 80, 20), (20, 100, 60)]
        return {"{} groups x {} rows x {}".format(*shape): made_up(*shape) for shape in shapes}
    found = {}
    for path in sorted(Path(folder).glob("*.csv")):
        table = pd.read_csv(path, dtype={"dataset": str})
        group, y = table.pop("dataset").to_numpy(str), table.pop("y").to_numpy(float)
        found[path.stem] = table.to_numpy(float), y, group
    return found
