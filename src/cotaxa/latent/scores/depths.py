"""Reads for any table: its smallest values say how much a zero can hide."""

import numpy as np

from cotaxa.arrays import Array
from cotaxa.tables.transforms import are_counts

LARGEST_LEAST_COUNT = 3000
SMALLEST_VALUES = 8
PRECISE = 1e4
TIES_AT_THRESHOLD = 5


def as_reads(values: Array) -> Array:
    """`values` if they are counts, else the counts behind them, else stand-ins for those counts.

    >>> as_reads(np.array([[0.0, 3 / 20, 7 / 20, 10 / 20], [1 / 9, 0.0, 3 / 9, 5 / 9]])).tolist()
    [[0.0, 3.0, 7.0, 10.0], [1.0, 0.0, 3.0, 5.0]]
    """
    if are_counts(values):
        return _above_threshold(values)
    ordered = np.sort(np.where(values > 0, values, np.inf), axis=1)[:, :SMALLEST_VALUES]
    least = ordered[:, :1]
    ratios = np.where(np.isfinite(ordered), ordered / least, 1)
    # The search is slow where it fails, so a hundred samples decide whether to go on.
    promising = (_least_counts(ratios[:: len(ratios) // 100 + 1]) > 0).mean() > 0.7
    promising &= (values % 1).any()  # Rounded shares are multiples of 1, whatever a read is.
    least_counts = _least_counts(ratios) if promising else np.zeros(len(ratios))
    # Rounding makes whole numbers too, but there the least values tie although they are not 1.
    tied = (ratios[:, 1] == 1) & np.isfinite(ordered[:, 1])
    exact = (least_counts > 0).mean() > 0.9 and (tied & (least_counts > 2)).mean() < 0.25
    # A table without zeros shows no sign of a limit, and is taken as precise.
    reads: Array = values / _detection_limits(ordered) * (PRECISE if values.all() else 1)
    if exact:
        # Where most samples have a count of 1, one that seems to start far higher shows rounding.
        ceiling = 30 if np.median(least_counts) == 1 else np.inf
        known = (least_counts > 0) & (least_counts <= ceiling)
        reads[known] = np.rint(values[known] / least[known] * least_counts[known, None])
        return _above_threshold(reads)
    return reads


def _above_threshold(counts: Array) -> Array:
    """Counts in units of the least one, if a pipeline has set all smaller counts to zero."""
    if (counts == 1).any():
        return counts
    least = counts[counts > 0].min()
    cut = least > 1 and not counts.all() and (counts == least).sum() >= TIES_AT_THRESHOLD
    return counts / least if cut else counts


def _least_counts(ratios: Array) -> Array:
    """For each row, the first number that makes all its ratios whole, or 0."""
    found = np.zeros(len(ratios))
    pending = np.arange(len(ratios))
    for count in range(1, LARGEST_LEAST_COUNT):
        counts = ratios[pending] * count
        whole = (np.abs(counts - np.rint(counts)) < np.minimum(2e-5 * counts, 0.02)).all(axis=1)
        found[pending[whole]] = count
        pending = pending[~whole]
        if not pending.size:
            break
    return found


def _detection_limits(ordered: Array) -> Array:
    """The value that one read stands for in each sample, from its smallest values.

    The least value overshoots the limit by about the gap to the next. With many taxa the gap is
    small and the least value is the limit. With few it is mostly chance, so the limit is drawn
    toward the one that all samples share.
    """
    logs = np.log(ordered[:, :2])
    gaps = (logs[:, 1] - logs[:, 0])[np.isfinite(logs[:, 1])]
    gap = gaps.mean() if gaps.size else 0.0
    least = logs[:, :1]
    trust = max(0.0, 1 - 2 * gap**2 / (least.var() + 1e-12))
    limits: Array = np.exp(np.minimum(least, least.mean() - gap + trust * (least - least.mean())))
    return limits
