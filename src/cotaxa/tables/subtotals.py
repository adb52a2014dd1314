"""Stacked ranks that nothing in the table spells out, as under bare names or taxids."""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from cotaxa.arrays import Array, BoolArray
from cotaxa.tables.notes import Note

_ROOT_TAXIDS = ("1", "2", "131567")  # NCBI's root, Bacteria and cellular organisms
_LEAST_SAMPLES = 3


def without_subtotals(matrix: sparse.csr_array, ids: Sequence[str]) -> tuple[BoolArray, list[Note]]:
    """Which taxa of a samples-by-taxa matrix are not the sums of others, and notes.

    Sums are sought among neighbours in the file's order. Values that only seem cumulative are kept.
    """
    keep = np.ones(len(ids), dtype=bool)
    if matrix.shape[0] < _LEAST_SAMPLES or len(ids) < 5 or not matrix.nnz:
        return keep, []
    if not (np.isfinite(matrix.data) & (matrix.data >= 0)).all():  # which Table then refuses
        return keep, []
    # Two random mixtures of the samples stand in for them all: sums that agree in both are equal.
    weights = np.random.default_rng(0).random((2, matrix.shape[0])) ** 3
    sums = weights @ matrix
    tolerance = 1e-10 if np.array_equal(matrix.data, np.rint(matrix.data)) else 3e-4
    # The few reads of rare taxa add up to each other by chance.
    telling = matrix.indices[(matrix.data >= 10) | (tolerance > 1e-6)]
    is_telling = np.bincount(telling, minlength=len(ids)) >= _LEAST_SAMPLES
    options = [
        _subtotals(sums[:, ::step], is_telling[::step], tolerance)[::step] for step in (1, -1)
    ]
    options.append(_coarser_blocks(matrix, sums[0], tolerance))
    found = max(options, key=lambda each: sums[0, each].sum())
    if sums[0, found & is_telling].sum() > sums[0].sum() / 3:
        text = (
            f"{found.sum():,} of the {len(ids):,} taxa are each the sum of others, so they were "
            "taken for higher ranks and dropped. To make sure, give each taxon its lineage."
        )
        return ~found, [Note(text, is_assumption=True)]
    if _seems_cumulative(matrix, ids, sums, is_telling):
        text = (
            "The values seem cumulative, as if ranks were stacked, but nothing says which taxon "
            "lies within which. All were kept, so reads may count several times. Give the taxa "
            "of one rank, or add a column of lineages or ranks."
        )
        return keep, [Note(text, is_assumption=True)]
    return keep, []


def _subtotals(sums: Array, is_telling: BoolArray, tolerance: float) -> BoolArray:
    """The taxa that equal the sum of the clades just before them."""
    found = np.zeros(sums.shape[1], dtype=bool)
    first, second = [0.0], [0.0]  # running sums over the clades that have no parent yet
    branchings = 0
    for at, (own, check) in enumerate(sums.T.tolist()):
        if not own:
            continue
        start = min(bisect_left(first, first[-1] - own * (1 + tolerance)), len(first) - 1)
        is_equal = abs(first[-1] - first[start] - own) <= tolerance * own
        if is_equal and abs(second[-1] - second[start] - check) <= tolerance * check:
            found[at] = True
            branchings += is_telling[at] and len(first) - start > 2
            del first[start + 1 :], second[start + 1 :]
        first.append(first[-1] + own)
        second.append(second[-1] + check)
    return found & (branchings > 1)  # Equal neighbours alone are no hierarchy.


def _coarser_blocks(matrix: sparse.csr_array, sums: Array, tolerance: float) -> BoolArray:
    """The taxa outside the longest of several runs that each add up to the whole sample."""
    running = sums.cumsum()
    for count in range(9, 1, -1):
        targets = running[-1] * np.arange(1, count) / count
        ends = np.searchsorted(running, targets * (1 - tolerance))
        if not np.allclose(running[ends], targets, rtol=tolerance, atol=0):
            continue
        blocks = np.searchsorted(ends, np.arange(len(sums)))
        order = np.argsort(np.bincount(blocks, minlength=count), kind="stable")
        parts = [matrix[:, blocks == each] for each in order]
        if not all(part.shape[1] for part in parts):
            continue
        totals = np.array([part.sum(axis=1) for part in parts])
        largest = np.array([part.max(axis=1).toarray().ravel() for part in parts])
        # Bacteria and fungi that each add up to 100% are not nested in this way.
        is_nested = (largest[:-1] >= largest[1:] * (1 - 0.01)).all() and np.ptp(largest[-1]) > 0
        is_enough = count > 2 or tolerance < 1e-6 or matrix.shape[0] >= 10
        if is_nested and is_enough and np.allclose(totals, totals[0], rtol=10 * tolerance):
            return np.asarray(blocks != order[-1])
    return np.zeros(len(sums), dtype=bool)


def _seems_cumulative(
    matrix: sparse.csr_array, ids: Sequence[str], sums: Array, is_telling: BoolArray
) -> bool:
    """Whether the largest taxon bounds all others, and more than chance or dominance explains."""
    order = np.argsort(-sums[0], kind="stable")
    top = matrix[:, order[:30]].toarray()
    common = sums[0, order[:30]][is_telling[order[:30]]]
    if (
        len(common) - len(set(common)) >= 3 and len(np.unique(top)) > 10
    ):  # a clade with one member equals it
        return True
    if not (top[:, :1] >= top).all():
        return False
    within = sum(bool((top[:, at : at + 1] >= top).all(axis=0).sum() > 2) for at in range(1, 5))
    are_taxids = all(name.isdecimal() for name in ids)
    is_root = ids[order[0]] in _ROOT_TAXIDS and max(map(len, ids)) > len(str(len(ids))) + 1
    return are_taxids and (is_root or (within > 2 and len(top) >= 8))
