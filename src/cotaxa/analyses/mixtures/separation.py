"""Whether samples are more clustered than one continuous population would be.

A mixture cuts any cloud of samples into parts, so its fit is no evidence of groups. This test is a
parametric bootstrap from a `Continuum`. It reads ranks alone: on the scale of shares or of their
logs, samples pile up at the ends of a long gradient, and leave a valley between.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from cotaxa.analyses.clustering import clustering_indices, cut_indices, spectral_axes
from cotaxa.analyses.mixtures.continuum import Continuum
from cotaxa.analyses.monte_carlo import FIRST_LOOK, settled, tail_share
from cotaxa.analyses.ranks import midranks, paired_taxa
from cotaxa.arrays import Array, IntArray
from cotaxa.families.composition import closure
from cotaxa.study.subjects import one_each

REPLICATES = 199
FEWEST_SUBJECTS = 10
FEWEST_TAXA = 5
"""The ranks of fewer cannot show even a wide gap."""
MOST_SUBJECTS = 500
DEPTH_QUANTILE = 0.25


class Separation(NamedTuple):
    pvalue: float
    """1 if no mixture beats one type. Not a number with too few subjects or taxa to test."""
    statistic: float
    null_distribution: Array
    samples: int
    """How many were tested: at most one of each subject."""


def separation_test(counts: IntArray, subjects: IntArray, rng: np.random.Generator) -> Separation:
    """Each standardised index is taken at its best cut in each ordination, and summed over both.

    The statistic is the lesser sum. So a cloud of an unforeseen shape, such as a lopsided
    horseshoe, must also have a valley.
    """
    depths = counts.sum(axis=1)
    # Samples too shallow to be rarefied like the others would be a cluster of their own.
    deep = np.flatnonzero(depths >= np.quantile(depths, DEPTH_QUANTILE) / 2)
    rows = deep[one_each(subjects[deep], rng, MOST_SUBJECTS)]
    if len(rows) < FEWEST_SUBJECTS or counts.shape[1] < FEWEST_TAXA:
        return Separation(np.nan, np.nan, np.empty(0), len(rows))
    scores = normal_scores(counts[rows], rng)
    continuum, found = Continuum(scores, rng), [_indices(scores, rng)]
    for look in range(FIRST_LOOK, REPLICATES + 1, 20):
        while len(found) <= look:
            found.append(_indices(continuum.sample(rng), rng))
        ordinations = (_standardised(np.array(each)) for each in zip(*found, strict=True))
        z = np.sum([each.max(axis=1) for each in ordinations], axis=0).min(axis=1)
        if settled(int((z[1:] >= z[0]).sum()), look):
            break
    return Separation(float(tail_share(z[0], z[1:])), float(z[0]), z[1:], len(rows))


def normal_scores(counts: IntArray, rng: np.random.Generator) -> Array:
    """Of the prevalent taxa's shares, rarefied so that two runs of unlike depth are not groups."""
    depths = counts.sum(axis=1, keepdims=True)
    ratios = np.quantile(depths, DEPTH_QUANTILE) / depths
    kept = rng.binomial(counts[:, paired_taxa(closure(counts))], np.minimum(ratios, 1))
    return np.asarray(ndtri(midranks((kept * np.maximum(ratios, 1)).T) / len(counts)).T)


def _indices(scores: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Principal components show groups that lie apart. The graph of nearest neighbours also shows
    groups that overlap in every one taxon, but differ in which taxa go together."""
    return clustering_indices(scores, rng), cut_indices(spectral_axes(scores), rng)


def _standardised(values: Array) -> Array:
    """Over the data and the replicates alike, which keeps them exchangeable."""
    return np.asarray((values - values.mean(axis=0)) / (values.std(axis=0) + 1e-12))
