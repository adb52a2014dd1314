"""Counts that say nearly the same about a taxon's abundance, gathered into bins.

A taxon has some dozens of bins however many samples there are, and its margin is fitted to those.
"""

from typing import NamedTuple

import numpy as np

from cotaxa.arrays import Array, IntArray

CLASSES_PER_DOUBLING = 1.3
"""Counts of 0, 1 and 2 have a class each. Then come 3 to 5, 6 to 10, and so on."""
WIDTH = 0.7
"""Of a bin, in standard errors of the log odds. None is narrower than a step of the grid."""
_PLACES = 64


class Bins(NamedTuple):
    """Taxa with fewer bins than the others are padded with empty ones."""

    reads: Array
    reference: Array
    """Taxa by bins: the means of their cells."""
    sizes: Array
    """Taxa by bins: the number of cells."""
    places: IntArray
    """Taxa by samples: each cell's bin, counted through all the taxa."""
    offsets: Array
    """Taxa by samples: each cell's log odds, less those of its bin."""

    @classmethod
    def of(cls, reads: Array, reference: Array, odds: Array, low: Array, step: Array) -> "Bins":
        """Bin by the size of the count and by the log `odds`, for a grid from `low` by `step`."""
        taxa, step = len(reads), step[:, None]
        # Counts so large that the grid blurs them more than sequencing does are one class.
        least = np.minimum(np.minimum(reads, reference), np.maximum(2 / step**2, 3))
        classes = np.rint(CLASSES_PER_DOUBLING * np.log2(least.astype(np.float32) + 1))
        widths = np.maximum(WIDTH * np.exp2(classes / (-2 * CLASSES_PER_DOUBLING)), step)
        keys = ((odds - low[:, None]) / widths).clip(0, _PLACES - 1).astype(np.int64)
        keys += ((classes + (reference > 0)) * _PLACES).astype(np.int64)
        span = keys.max() + 1
        keys += span * np.arange(taxa)[:, None]

        ranks = (np.bincount(keys.ravel(), minlength=taxa * span) > 0).reshape(taxa, -1).cumsum(1)
        most = ranks[:, -1].max()
        places = (ranks + (most * np.arange(taxa) - 1)[:, None]).take(keys)
        sizes, mine, others = (
            np.bincount(places.ravel(), each, taxa * most).reshape(taxa, -1).astype(np.float64)
            for each in (None, reads.ravel(), reference.ravel())
        )
        mine, others = mine / np.maximum(sizes, 1), (others + (sizes == 0)) / np.maximum(sizes, 1)
        return cls(mine, others, sizes, places, odds - log_odds(mine, others).take(places))

    def mean(self, values: Array) -> Array:
        """For each taxon, the mean over its cells of `values`, which are taxa by bins."""
        return np.asarray(np.vecdot(self.sizes, values) / self.places.shape[1])

    def in_cells(self, values: Array, slopes: Array) -> Array:
        """Taxa by samples, from each bin's value and its slope in the log odds."""
        return np.asarray(values.take(self.places) + slopes.take(self.places) * self.offsets)


def log_odds(reads: Array, reference: Array) -> Array:
    """A zero counts as half a read."""
    return np.asarray(np.log(np.maximum(reads, 0.5) / np.maximum(reference, 0.5)))
