"""Read counts for a mixture, which cannot be fitted to proportions as they are."""

from typing import Literal, TypeAlias

import numpy as np

from cotaxa.arrays import Array, IntArray
from cotaxa.errors import CotaxaError
from cotaxa.families.composition import closure
from cotaxa.latent.scores import as_reads
from cotaxa.tables.transforms import are_counts

CountSource: TypeAlias = Literal["table", "recovered", "depth"]

LEAST_RECOVERED = 0.9
"""Of the samples. The others are scaled by their own detection limits."""


class NoCountsError(CotaxaError):
    """Proportions that give no sign of the reads behind them."""


def read_counts(
    values: Array, depths: IntArray | int | None = None
) -> tuple[IntArray, CountSource]:
    """`values` if they are counts, else their shares of `depths` reads, else those behind them.

    >>> counts, source = read_counts(np.array([[0.0, 0.15, 0.35, 0.5], [1 / 9, 0.0, 3 / 9, 5 / 9]]))
    >>> counts.tolist(), source
    ([[0, 3, 7, 10], [1, 0, 3, 5]], 'recovered')
    """
    if are_counts(values):
        return values.astype(np.int64), "table"
    counts, filled = np.zeros(values.shape, np.int64), values.any(axis=1)
    if depths is not None:
        totals = np.broadcast_to(depths, len(values))[filled, None]
        counts[filled] = np.rint(closure(values[filled]) * totals)
        return counts, "depth"
    reads = as_reads(values[filled])
    if (reads == np.rint(reads)).all(axis=1).mean() < LEAST_RECOVERED:
        raise NoCountsError(
            "The table holds proportions whose read counts cannot be recovered, and a mixture "
            "needs read counts. Give the depth: about how many reads a sample had."
        )
    counts[filled] = np.rint(reads)
    return counts, "recovered"
