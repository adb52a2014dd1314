"""How far a table lies from draws of the model fitted to it, in every aspect that is tested.

Everything is a function of ranks, so no single extreme share decides a test.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.special import entr, ndtri

from cotaxa.analyses.monte_carlo import LEVEL
from cotaxa.analyses.ranks import midranks, upper_triangle
from cotaxa.arrays import Array, IntArray

MOST_CLUSTERED = 1200
"""The samples and draws in which clustering is looked for. Neighbours cost their number squared."""
NEIGHBOURS = 25
AXES = (1, 4)
"""Neighbours are found along so many principal axes, where groups show best, and along all."""
POOLED_TABLES = 10
"""The weight, in tables, that an aspect's typical spread has in that of each of its items."""
POWER = 0.8
LEAST_SPREAD = 0.3
"""Of a gap, in units of its spread for a known model. A fit can pin a gap at almost zero."""
SHARED_BIAS = 0.15
"""In the same units. An approximate refit leaves all taxa a slight bias, which would add up."""

Gaps: TypeAlias = dict[str, Array]
"""By aspect, an array (tables, items, components). Items are taxa, pairs, or the table itself."""


def profile(shares: Array) -> Array:
    """One row for each taxon's shares, then one for richness and one for Shannon diversity."""
    rows = np.empty((shares.shape[1] + 2, len(shares)))
    rows[:-2] = shares.T
    rows[-2] = np.count_nonzero(shares, axis=1)
    rows[-1] = entr(shares).sum(axis=1).round(12) + 1  # zero would read as absent
    return rows


def gaps(shares: Array, reference: Array, paired: IntArray, members: IntArray) -> Gaps:
    """Two-sample statistics, each near N(0, 1) if samples and draws share one distribution.

    `reference` has two or more tables of draws, one below the other. With `shares` on top, each
    row of `members` picks a table from these rows, which is compared with the rest. Its i-th row
    must be the i-th of one of the tables.

    Zeros: the difference in the share of samples that lack a taxon, on the arcsine scale.
    Margins, richness and diversity: the first four Legendre components of the ranks among
    non-zero values, which see location, spread, skew and tails. Pairs: the difference in rank
    correlation. Clustering: how far the samples keep to themselves.
    """
    n, size = len(shares), len(reference)
    scale = np.sqrt(n * size / (n + size))
    chosen = np.zeros((len(members), n + size))
    np.put_along_axis(chosen, members, 1, axis=1)
    rows = profile(np.vstack([shares, reference]))
    ranks, present = midranks(rows), rows > 0
    both, here = present.sum(axis=1), chosen @ present.T
    there, count = both - here, np.maximum(both, 1)

    x = ranks - (n + size - count)[:, None]
    x *= 2 / count[:, None]
    x -= 1
    x *= present
    square = x * x
    powers = x, square, square * x, square * square
    moments = np.stack([chosen @ each.T - here / count * each.sum(axis=1) for each in powers], 2)
    smooth = moments @ _LEGENDRE / np.sqrt(np.maximum(here * there, 1) / count)[..., None]

    zeros = 2 * scale * (np.arccos(np.sqrt(here / n)) - np.arccos(np.sqrt(there / size)))
    points = np.column_stack([ranks[paired].T, np.ones(n + size)])
    total = points.T @ points
    pairs = [
        rank_correlations(own) - rank_correlations(total - own)
        for own in (each.T @ each for each in map(points.__getitem__, members))
    ]
    return {
        "zeros": zeros[:, :-2, None],
        "margins": smooth[:, :-2],
        "pairs": scale * np.array(pairs)[..., None],
        "richness": smooth[:, -2:-1],
        "diversity": smooth[:, -1:],
        "clustering": _clustering(points[:, :-1], chosen, n)[..., None],
    }


def _clustering(ranks: Array, chosen: Array, n: int) -> Array:
    """Schilling and Henze's statistic: how many of a table's nearest neighbours are its own.

    It sees a gap that the model fills, and groups of the wrong shape.
    """
    total, tables = len(ranks), len(ranks) // n
    count = min(n, MOST_CLUSTERED // tables)
    rows = (n * np.arange(tables)[:, None] + np.arange(count) * n // count).ravel()
    normal = ndtri(np.arange(1, 2 * total) / (2 * total)).astype(np.float32)
    scores = normal[(2 * ranks[rows]).astype(np.intp) - 1]
    scores -= scores.mean(axis=0)
    scores = scores @ np.linalg.eigh(scores.T @ scores)[1][:, ::-1]
    chosen = chosen[:, rows].astype(np.float32)
    asked, found = np.flatnonzero(chosen.any(axis=0)), []
    for axes in sorted({min(each, scores.shape[1]) for each in (*AXES, np.inf)}):
        points = np.ascontiguousarray(scores[:, : int(axes)])
        distances = points[asked] @ points.T
        np.subtract((points**2).sum(axis=1) / 2, distances, out=distances)  # right within each row
        distances[np.arange(asked.size), asked] = np.inf
        near = distances <= np.partition(distances, NEIGHBOURS - 1)[:, NEIGHBOURS - 1, None]
        links = chosen[:, asked] @ near.astype(np.float32)
        found.append(np.vecdot(links, chosen) / links.sum(axis=1))
    return np.asarray(np.sqrt(count * NEIGHBOURS) * (tables * np.array(found, float).T - 1))


def rank_correlations(products: Array) -> Array:
    """Each pair's correlation, from the cross-products of ranks with a last column of ones.

    Ranks are halves, so the sums are exact, and a taxon that never varies gets 0.
    """
    sums = products[-1, :-1]
    scatter = products[-1, -1] * products[:-1, :-1] - sums[:, None] * sums
    scales = scatter.diagonal().clip(1) ** -0.5
    return upper_triangle(scatter * scales * scales[:, None])


def joined(batches: Sequence[Gaps]) -> Gaps:
    return {aspect: np.concatenate([each[aspect] for each in batches]) for aspect in batches[0]}


# The coefficients of x to x^4 (rows) in the orthonormal Legendre polynomials 1 to 4 (columns).
_LEGENDRE = np.array(
    [[1, 0, -3 / 2, 0], [0, 3 / 2, 0, -30 / 8], [0, 0, 5 / 2, 0], [0, 0, 0, 35 / 8]]
) * np.sqrt([3, 5, 7, 9])


@dataclass(frozen=True)
class Discrepancies:
    """Standardised discrepancies of several tables. The first axis runs over the tables."""

    aspects: dict[str, Array]
    """How far out each table is in each aspect, in standard deviations."""
    items: dict[str, Array]
    """The same for each taxon or pair of each aspect."""

    @property
    def overall(self) -> Array:
        worst: Array = np.max(list(self.aspects.values()), axis=0)
        return worst


def score(tables: Gaps) -> Discrepancies:
    """Judge each table against all the others, so that none is treated as special.

    An aspect can fail in many items a little, in one item badly, or in all items the same way.
    Its score is the largest of the three, each standardised again.
    """
    aspects, items = {}, {}
    for aspect, values in tables.items():
        if aspect == "clustering":
            # A flexible fit puts draws unusually near the samples. To lie less near is no misfit.
            z = _standardise(values, LEAST_SPREAD, POOLED_TABLES, least_mean=0).clip(0)
        else:
            z = _standardise(values, LEAST_SPREAD, POOLED_TABLES)
        items[aspect] = np.abs(z).max(axis=2)
        views = [_spread_out(z.reshape(len(z), -1))]
        if z.shape[1] > 1:
            views.append(_standardise(items[aspect].max(axis=1), LEAST_SPREAD))
        if z.shape[1] > 1 and aspect != "pairs":
            common = z.sum(axis=1) / np.sqrt(z.shape[1])
            allowance = np.hypot(1, SHARED_BIAS * np.sqrt(z.shape[1]))
            views.append(_spread_out(_standardise(common, LEAST_SPREAD)) / allowance)
        aspects[aspect] = np.max(views, axis=0)
    return Discrepancies(aspects, items)


def detectable(tables: Gaps, scores: Discrepancies, n: int, size: int) -> float:
    """The error in one rank correlation that is caught with `POWER`.

    The first table is the data's. The figure holds for 9 pairs in 10, from `n` samples and `size`
    draws.
    """
    critical = np.quantile(scores.overall[1:], 1 - LEVEL, method="weibull")
    worst = scores.items["pairs"][1:].max(axis=1)
    z = worst.mean() + critical * max(worst.std(), LEAST_SPREAD) + ndtri(POWER)
    spreads = tables["pairs"][1:].std(axis=0)
    return float(z * max(np.quantile(spreads, 0.9), LEAST_SPREAD) * np.sqrt(1 / n + 1 / size))


def _spread_out(z: Array) -> Array:
    """The mean square of each row, made near normal by a cube root, and standardised."""
    return _standardise(np.cbrt((z**2).mean(axis=1)), 0.7 * np.sqrt(2 / (9 * z.shape[1])))


def _standardise(
    values: Array, least_spread: float, pooled: int = 0, least_mean: float = -np.inf
) -> Array:
    """Each entry of the first axis, less the mean of the others, over their spread.

    The mean variance along the second axis counts as `pooled` more entries.
    """
    count = len(values)
    centred = values - values.mean(axis=0)
    squares = centred**2
    others = (squares.sum(axis=0) - squares * (count / (count - 1))) / (count - 2)
    if pooled:
        others += (others.mean(axis=1, keepdims=True) - others) * (pooled / (pooled + count - 2))
    excess = np.minimum(centred * (count / (count - 1)), values - least_mean)
    z: Array = excess / np.sqrt(np.maximum(others, least_spread**2))
    return z
