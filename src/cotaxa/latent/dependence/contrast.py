"""The score test of a difference between two groups' partial correlations.

One set of regressions is applied to both groups. If they have one latent covariance, so have their
errors, however the slopes were shrunk. If not, the correlation of two taxa's errors differs as
their partial correlation does, to first order.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cotaxa.arrays import Array, IntArray
from cotaxa.latent.dependence.partial import STRONGEST, Attenuation, pairs
from cotaxa.latent.residuals import Residuals, unit_columns


class Contrast(NamedTuple):
    """A column for each pair of taxa."""

    gap: Array
    """The first group less the second, in Fisher's z."""
    variance: Array
    thinning: Array
    """A row for each group: the factor that made its correlations as noisy as the other's."""


def contrast(
    groups: Sequence[tuple[Residuals, IntArray]], along: Sequence[Array], slopes: Array
) -> Contrast:
    """Each of the two groups comes with its columns of the taxa that `slopes` has, and with the
    projection `along` its own components.

    Where a taxon is measured better in one group, its score there is kept in part and made up with
    noise. That is done in expectation, so it costs no precision.
    """
    reliability = [Attenuation.reliability(g.spread**2, g.noise)[own] for g, own in groups]
    thinning = np.sqrt(np.minimum(*reliability) / reliability)
    weights, ends = np.eye(len(slopes)) - slopes, pairs(len(slopes))
    # A gradient of one group alone is weak in the whole, so the slopes leave part of it.
    for (_, own), projection in zip(groups, along, strict=True):
        weights -= weights @ projection[np.ix_(own, own)]
    errors = [
        unit_columns((group.values / group.spread)[:, own] * kept @ weights.T)
        for (group, own), kept in zip(groups, thinning, strict=True)
    ]
    pooled = np.vstack(errors)
    sandwich = _over_rows(pooled)
    for one, other in zip(*(group.clusters for group, _ in groups), strict=True):
        labels = np.append(one, other + one.max() + 1)
        sandwich = np.maximum(sandwich, _over_clusters(pooled, labels))

    fisher, variance = [], np.zeros_like(sandwich)
    for (group, own), kept, unit in zip(groups, thinning, errors, strict=True):
        correlation = group.restored(1)[np.ix_(own, own)] * np.outer(kept, kept)
        np.fill_diagonal(correlation, 1)
        covariance = weights @ correlation @ weights.T
        spread = np.sqrt(covariance.diagonal())
        r = (covariance / np.outer(spread, spread))[ends]
        fisher.append(np.arctanh(r.clip(-STRONGEST, STRONGEST)))
        effects = group.design_effects(unit, unit, unit[:, :0], np.empty(0))
        effects = np.maximum(effects * group.freedom / group.samples, sandwich)
        drawn = 1 - weights**2 @ (1 - kept**2) / spread**2
        variance += effects * np.outer(drawn, drawn) / max(group.freedom - 2, 1)
    return Contrast(fisher[0] - fisher[1], variance[ends], thinning[:, ends].prod(axis=1))


def _over_rows(unit: Array) -> Array:
    """The sandwich variance of each Fisher's z, over that in normal rows."""
    squares, rows = unit * unit, len(unit)
    r, both = unit.T @ unit / rows, squares.T @ squares / rows
    cubic = (squares * unit).T @ unit / rows
    fourth = np.add.outer(both.diagonal(), both.diagonal()) + 2 * both
    return np.asarray((both - r * (cubic + cubic.T) + r**2 * fourth / 4) / ((1 - r**2) ** 2 + 1e-9))


def _over_clusters(unit: Array, labels: IntArray) -> Array:
    """The same, if every cluster has a correlation of its own."""
    r, total = unit.T @ unit / len(unit), np.zeros((unit.shape[1],) * 2)
    clusters = np.split(unit[np.argsort(labels)], np.cumsum(np.bincount(labels))[:-1])
    for own in clusters:
        sums = own.T @ own
        total += (sums - r * np.add.outer(sums.diagonal(), sums.diagonal()) / 2) ** 2
    total *= len(clusters) / max(len(clusters) - 1, 1) / len(unit)
    return np.asarray(total / ((1 - r**2) ** 2 + 1e-9))
