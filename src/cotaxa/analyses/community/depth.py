"""Samples at one depth, since a deeper sample shows more taxa and lies closer to the others."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import entr, gammaln

from cotaxa.arrays import Array, IntArray
from cotaxa.latent.scores.depths import as_reads
from cotaxa.study.design import Design
from cotaxa.tables.table import Table

MEASURES = ("richness", "shannon", "inverse_simpson")
SHALLOW = 0.1
"""As in the default filter, a sample with under this share of the median depth is left out."""
DRAWS = 10
MOST_READS = 10**8
"""NumPy draws without replacement from under 10^9."""


def reads_of(table: Table) -> sparse.csr_array:
    """Whole reads. For proportions, they are what the smallest values imply."""
    reads = sparse.csr_array(table.matrix, dtype=np.float64)
    if table.kind != "counts":
        reads = sparse.csr_array(as_reads(reads.toarray()))
    scale = MOST_READS / np.maximum(reads.sum(axis=1), MOST_READS)
    reads.data = np.rint(reads.data * np.repeat(scale, np.diff(reads.indptr)))
    return reads.astype(np.int64)


def common_depth(totals: IntArray, design: Design) -> int:
    """That of the shallowest sample that is not far below the shallowest group's median."""
    depths = pd.Series(totals, design.samples).where(totals > 0)
    columns = design.columns.drop(columns=list(design.found), errors="ignore")
    groups = (depths.groupby(each.array) for _, each in columns.select_dtypes("category").items())
    median = min([depths.median(), *(each.median().min() for each in groups)])
    return int(depths[depths >= SHALLOW * median].min())


def rarefy(reads: sparse.csr_array, depth: int, rng: np.random.Generator) -> Array:
    """`depth` of each sample's reads, drawn without replacement. All must have as many."""
    drawn = [rng.multivariate_hypergeometric(counts, depth) for counts in _rows(reads)]
    kept = sparse.csr_array((np.concatenate(drawn), reads.indices, reads.indptr), reads.shape)
    return np.asarray(kept.toarray(), dtype=np.float64)


def diversity(reads: sparse.csr_array, depth: int, rng: np.random.Generator) -> Array:
    """Each sample's expected `MEASURES` among `depth` of its reads, or NaN if it has fewer.

    Richness is exact (Hurlbert 1971). The others are means over draws.

    >>> diversity(sparse.csr_array([[2, 2], [1, 0]]), 4, np.random.default_rng(0)).round(3)
    array([[2.   , 0.693, 2.   ],
           [  nan,   nan,   nan]])
    """
    values = np.full((reads.shape[0], len(MEASURES)), np.nan)
    for row, counts in enumerate(_rows(reads)):
        if (total := counts.sum()) < depth:
            continue
        others = total - counts[(counts > 0) & (total - counts >= depth)]
        missed = np.exp(_log_falling(others, depth) - _log_falling(total, depth)).sum()
        shares = rng.multivariate_hypergeometric(counts, depth, DRAWS) / depth
        simpson = (shares**2).sum(axis=1)
        values[row] = (counts > 0).sum() - missed, entr(shares).sum() / DRAWS, (1 / simpson).mean()
    return values


def _log_falling(n: IntArray, k: int) -> Array:
    return np.asarray(gammaln(n + 1) - gammaln(n - k + 1))


def _rows(reads: sparse.csr_array) -> Iterator[IntArray]:
    return iter(np.split(reads.data, reads.indptr[1:-1]))
