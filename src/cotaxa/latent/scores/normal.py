"""From read counts to each taxon's latent normal score.

A count is Poisson with mean exp(s_i + a_ij), where s_i is the sample's scale and a_ij the taxon's
log abundance, whose normal score is z_ij. A count gives a posterior for z_ij: narrow for many
reads, and for a zero as wide as that sample's depth leaves it.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from cotaxa.arrays import Array, IntArray
from cotaxa.latent.scores.margins import GridMargins, deconvolve
from cotaxa.latent.scores.scale import reference_reads, sample_scale

TOLERANCE = 0.001
"""Of the margins, which bounds the steps of their fit however many samples there are."""


class Scores(NamedTuple):
    values: Array
    """Samples by taxa: the latent normal score plus noise that is uncorrelated with it."""
    scale: Array
    """Samples by tables: the log scale."""
    loadings: Array
    """Taxa by tables: how far the values move when a sample's log scale is misjudged by 1."""
    censoring_noise: Array
    """The variance that zeros add to each taxon's values, by hiding how low z is."""
    sequencing_noise: Array
    """The variance that differs between two sequencings of one specimen."""


def latent_scores(reads: Array, tables: IntArray | None = None) -> Scores:
    """The scores of a table in which every sample and every taxon has reads.

    `tables` numbers, in rising order, the table that each taxon is from. Each was sequenced apart,
    has a scale of its own, and must have reads in every sample.
    """
    if tables is None or tables[0] == tables[-1]:
        return scores_given(reads, sample_scale(reads)[:, None])
    parts = [latent_scores(reads[:, tables == table]) for table in np.unique(tables)]
    values, scale, loadings, *others = zip(*parts, strict=True)
    return Scores(
        np.hstack(values), np.hstack(scale), block_diag(*loadings), *map(np.concatenate, others)
    )


def scores_given(reads: Array, scale: Array, tolerance: float = TOLERANCE) -> Scores:
    """The scores at a known log `scale`: one column, or one for each taxon."""
    parts = [
        _score(margins) for margins in deconvolve(reads, reference_reads(reads, scale), tolerance)
    ]
    values, loadings, *others = (np.concatenate(part) for part in zip(*parts, strict=True))
    return Scores(values.T, scale, loadings[:, None], *others)


def _score(margins: GridMargins) -> tuple[Array, ...]:
    bins, (evidence, mean, variance, slope) = margins.bins, margins.posterior()
    values = bins.in_cells(mean, slope)
    centre = values.mean(axis=1, keepdims=True)
    values -= centre
    signal = np.maximum(np.vecdot(values, values) / values.shape[1], 1e-9)
    total = signal + bins.mean(variance)
    gain = np.sqrt(total) / signal  # undoes the shrinkage of a posterior mean
    values *= gain[:, None]
    binned = (mean - centre) * gain[:, None]
    noise = np.maximum(values.var(axis=1) - 1, 0)
    response = margins.response(binned, evidence)
    censoring = np.clip((margins.mass * response**2).sum(axis=1) - 1, 0, noise)
    return values, gain * bins.mean(slope), censoring, noise - censoring
