"""Refits on part of the subjects. Each starts afresh, and never sees the samples left out."""

import numpy as np

from cotaxa.arrays import Array, IntArray
from cotaxa.families.counts.dirichlet_cells import Cells, log_coefficients
from cotaxa.families.counts.mixture.em import MixtureEM, log_joint, normalise
from cotaxa.families.counts.mixture.search import QUICK, ladder

MOST_SAMPLES = 10_000
"""A refit sees no more, taken evenly from its part of the table."""


def heldout_logliks(
    training: IntArray, heldout: IntArray, max_k: int, rng: np.random.Generator
) -> Array:
    """`(max_k, held-out samples)` log probabilities; not a number where k is too large to fit."""
    em, cells = _thinned(training), Cells.of(heldout)
    logliks = np.full((max_k, len(heldout)), np.nan)
    for row, fit in enumerate(ladder(em, range(1, min(max_k, len(training)) + 1), rng, QUICK)):
        logliks[row] = normalise(log_joint(cells, fit.parameters))[1]
    logliks += log_coefficients(heldout)
    return logliks


def recovery(
    half: IntArray, everyone: Cells, clusters: IntArray, k: int, rng: np.random.Generator
) -> Array:
    """For each cluster, its highest Jaccard index with a cluster of a mixture fitted to `half`.

    Both mixtures place all the samples.
    """
    size = min(k, len(half))
    [refitted] = ladder(_thinned(half), range(size, size + 1), rng, QUICK)
    again = log_joint(everyone, refitted.parameters).argmax(axis=0)
    both = np.bincount(clusters * k + again, minlength=k * k).reshape(k, k)
    either = both.sum(axis=0) + both.sum(axis=1, keepdims=True) - both
    best: Array = (both / np.maximum(either, 1)).max(axis=1)
    return best


def _thinned(counts: IntArray) -> MixtureEM:
    kept = min(len(counts), MOST_SAMPLES)
    return MixtureEM(counts[np.arange(kept) * len(counts) // kept])
