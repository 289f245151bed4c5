"""A bounded sample of rows that come in batches, from which a feature map can be built."""

import math
from collections.abc import Iterable
from itertools import chain, islice

import numpy as np

from regretopt.learn.batch import TARGET, Batch

SAMPLE_ROWS = 100_000
SAMPLE_CELLS = 10_000_000


def _most_rows(batch: Batch) -> int:
    return max(2000, min(SAMPLE_ROWS, SAMPLE_CELLS // max(1, math.prod(batch.X.shape[1:]))))


def sample_rows(batches: Iterable[Batch]) -> tuple[Batch, bool]:
    """A uniform sample in the rows' own order, and whether it holds them all.

    The target's rows and the sources' are sampled apart, so that a small target is never lost. The draw depends on
    the order of the rows alone, not on how they are batched.
    """
    batches = iter(batches)
    head = list(islice(batches, 2))
    if len(head) == 1 and 0 < len(head[0].y) <= _most_rows(head[0]):
        return head[0], True
    rng, sample, keys, complete = np.random.default_rng(0), None, np.empty(0), True
    for batch in chain(head, batches):
        most, drawn = _most_rows(batch), rng.random(len(batch.y))
        codes = np.concatenate([np.empty(0, int) if sample is None else sample.codes, batch.codes])
        keys, kept = np.concatenate([keys, drawn]), np.ones(len(codes), dtype=bool)
        for members in np.flatnonzero(codes == TARGET), np.flatnonzero(codes != TARGET):
            if len(members) > most:
                kept[members[np.argpartition(keys[members], most)[most:]]] = complete = False
        earlier = len(keys) - len(drawn)
        added = batch.take(np.flatnonzero(kept[earlier:]))
        sample, keys = added if sample is None else sample.take(np.flatnonzero(kept[:earlier])) + added, keys[kept]
    if sample is None or not len(sample.y):
        raise ValueError("There are no rows, or every sample_weight is zero; give a row with a non-zero weight.")
    return sample, complete
