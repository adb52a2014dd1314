"""Ranks and correlations of all taxa at once. Here each taxon is a row, which sorts faster."""

import numpy as np

from cotaxa.arrays import Array, IntArray

MOST_PAIRED_TAXA = 150


def midranks(rows: Array) -> Array:
    """Each value's rank within its row, less a half. Equal values share their mean rank.

    This is most of a test of fit's cost, and `scipy.stats.rankdata` takes 3 times as long
    (`benchmarks/families.py`).

    >>> midranks(np.array([[0.0, 7.0, 0.0, 3.0]]))
    array([[1. , 3.5, 1. , 2.5]])
    """
    count, size = rows.shape
    order = (rows.argsort(axis=1) + size * np.arange(count)[:, None]).ravel()
    ordered = rows.ravel()[order]
    is_first = np.append(True, ordered[1:] != ordered[:-1])
    is_first[::size] = True
    firsts = np.flatnonzero(is_first)
    lengths = np.diff(firsts, append=rows.size)
    ranks = np.empty(rows.size)
    ranks[order] = np.repeat(firsts % size + lengths / 2, lengths)
    return ranks.reshape(rows.shape)


def correlations(rows: Array) -> Array:
    """Pearson's correlations between rows, with 0 wherever a row is constant."""
    centred = rows - rows[:, :1]
    centred -= centred.mean(axis=1, keepdims=True)
    products = centred @ centred.T
    lengths = np.sqrt(products.diagonal().clip(1e-300))
    matrix: Array = products / lengths / lengths[:, None]
    return matrix


def upper_triangle(matrix: Array) -> Array:
    """The entries above the diagonal, in the order of `np.triu_indices`."""
    above: Array = matrix[~np.tri(len(matrix), dtype=bool)]
    return above


def paired_taxa(shares: Array) -> IntArray:
    """The taxa whose pairs are tested: all, or the most prevalent and abundant of very many."""
    order = np.lexsort((-shares.mean(axis=0), -np.count_nonzero(shares, axis=0)))
    return np.sort(order[:MOST_PAIRED_TAXA])
