"""Each sample's scale: the depth at which it sees a given abundance.

The total of a sample's reads is a poor scale, since one taxon in bloom moves it.
"""

import numpy as np
from scipy import sparse

from cotaxa.arrays import Array
from cotaxa.latent.scores.margins import deconvolve

TOLERANCE = 0.01
"""Rough margins will do, since the scale averages over all of them."""


def sample_scale(reads: Array) -> Array:
    """Each sample's log scale: its posterior mean, were the taxa independent."""
    scale, error = _rough_scale(reads)
    shifts = np.linspace(-1, 1, 21) * (3 * error + 0.5)
    loglik = np.zeros((len(reads), shifts.size))
    for margins in deconvolve(reads, reference_reads(reads, scale), TOLERANCE):
        moved = np.maximum(margins.shifted(margins.mass, shifts), 1e-9)
        logs, places = np.log(margins.integrate(moved)), margins.bins.places.T.ravel()
        starts = len(logs) * np.arange(len(reads) + 1)
        cells = sparse.csr_array(
            (np.ones(places.size), places, starts), (len(reads), logs[..., 0].size)
        )
        loglik += cells @ logs.reshape(-1, shifts.size)
    posterior = np.exp(loglik - loglik.max(axis=1, keepdims=True))
    refined: Array = scale + posterior @ shifts / posterior.sum(axis=1)
    return refined


def reference_reads(reads: Array, scale: Array) -> Array:
    """Reads in proportion to `exp(scale)`, and so many that a count beside them is Poisson."""
    size = np.exp(scale - scale.min()).reshape(len(reads), -1)
    reference: Array = size * 1000 * max((reads / size).max(), 1)
    return reference


def _rough_scale(reads: Array) -> tuple[Array, float]:
    """Row effects of the log counts that are not zero, and their typical standard error."""
    seen = (reads > 0).astype(np.float64)
    logs = np.log(np.where(reads > 0, reads, 1))
    scale, weight = np.log(reads.sum(axis=1)), np.ones(reads.shape[1])
    sizes, sums, squares = seen.sum(axis=0), logs.sum(axis=0), (logs**2).sum(axis=0)
    for _ in range(8):
        means = (sums - scale @ seen) / sizes
        scale = (logs @ weight - seen @ (means * weight)) / (seen @ weight)
        first, second = (sums - scale @ seen) / sizes, squares - 2 * scale @ logs + scale**2 @ seen
        variance = np.maximum(second / sizes - 2 * means * first + means**2, 0)
        # The added median keeps one steady taxon from becoming the scale.
        weight = 1 / (variance + np.median(variance) + 1e-6)
    return scale, float(np.median(2 * (seen @ weight)) ** -0.5)
