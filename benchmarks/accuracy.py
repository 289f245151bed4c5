"""The default `TransferRegressor`'s test error on grouped data, beside pooling, and the coverage of its intervals.

Eight groups of each file take turns as the target, with a few rows each; every other group is a source. A score is
the geometric mean of the test error over that of a ridge on the target alone (200 random ReLU units, tuned by
leave-one-out). Lower is better.
"""

import argparse

import numpy as np
import pandas as pd
from grouped import datasets
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import RidgeCV

from regretopt import TransferRegressor


def random_layer(X, seed):
    Z, rng = (X - X.mean(axis=0)) / X.std(axis=0), np.random.default_rng(1000 + seed)
    d = Z.shape[1]
    hidden = Z @ rng.standard_normal((d, 200)) / np.sqrt(d) + rng.standard_normal(200)
    return np.hstack([Z, np.sqrt(d / 100) * hidden.clip(0)])


def tasks(X, y, group, rows, seeds, shuffle):
    names, sizes = np.unique(group, return_counts=True)
    targets = np.random.default_rng(0).permutation(names[sizes >= max(60, rows + 30)])[:8]
    for seed in seeds:
        U = random_layer(X, seed)
        useless = pd.Series(y).groupby(group).transform(np.random.default_rng(seed).permutation).to_numpy()
        for target in targets:
            train, test = np.split(np.random.default_rng(seed).permutation(np.flatnonzero(group == target)), [rows])
            seen = np.r_[train, np.flatnonzero(group != target)]
            labels = np.where(shuffle & (group != target), useless, y)[seen]
            ours = TransferRegressor(str(target), random_state=seed).fit(X[seen], labels, sample_domain=group[seen])
            # The peer is told which rows are the target's, and each group's level is taken out.
            level = pd.Series(labels).groupby(group[seen]).transform("mean").to_numpy()
            flagged = np.column_stack([X, group == target])
            pooled = HistGradientBoostingRegressor(random_state=seed).fit(flagged[seen], labels - level)
            alone = RidgeCV(np.logspace(-3, 5, 17)).fit(U[train], y[train])
            predictions = ours.predict(X[test]), pooled.predict(flagged[test]) + level[0], alone.predict(U[test])
            errors = np.mean((predictions - y[test]) ** 2, axis=1)
            intervals = (ours.predict_interval(X[test], coverage) for coverage in (0.8, 0.9, 0.95))
            yield *errors[:2] / errors[2], *(np.mean((low <= y[test]) & (y[test] <= high)) for low, high in intervals)


def show(name, results):
    ours, pooled = np.exp(np.log(results[:, :2]).mean(axis=0))
    covered = "".join(f"{share:8.1%}" for share in results[:, 2:].mean(axis=0))
    print(f"{name:30}{ours:8.3f}{pooled:10.3f}{np.mean(results[:, 0] > 1.1):11.1%}{covered}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", help="CSV files with columns `dataset` and `y`; made-up data by default")
    parser.add_argument("--rows", type=int, default=30, help="training rows in the target")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    parser.add_argument("--shuffle-sources", action="store_true", help="make the sources useless")
    options = parser.parse_args()
    print(f"{'':30}{'ours':>8}{'boosting':>10}{'over 1.10':>11}{'80%':>8}{'90%':>8}{'95%':>8}")
    found = []
    for name, table in datasets(options.folder).items():
        if results := list(tasks(*table, options.rows, options.seeds, options.shuffle_sources)):
            show(name, np.array(results))
            found += results
    show("all", np.array(found))


if __name__ == "__main__":
    main()
