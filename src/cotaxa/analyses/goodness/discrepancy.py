"""How far a table lies from draws of the model fitted to it, in every aspect that is tested.

Everything is a function of ranks, so no single extreme share decides a test.
"""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.special import entr, ndtri

from cotaxa.analyses.clustering import clustering_indices, nearest
from cotaxa.analyses.monte_carlo import LEVEL
from cotaxa.analyses.ranks import correlations, midranks, upper_triangle
from cotaxa.arrays import Array, IntArray

MOST_CLUSTERED = 400
"""The samples in which clustering is looked for. Neighbours cost their number squared."""
NEIGHBOURS = 10
POWER = 0.8
LEAST_SPREAD = 0.3
"""Of a gap, in units of its spread for a known model. A fit can pin a gap at almost zero."""
SHARED_BIAS = 0.15
"""In the same units. An approximate refit leaves all taxa a slight bias, which would add up."""

Gaps: TypeAlias = dict[str, Array]
"""By aspect, an array (items, components). The items are taxa, pairs, or the table itself."""


def profile(shares: Array) -> Array:
    """One row for each taxon's shares, then one for richness and one for Shannon diversity."""
    rows = np.empty((shares.shape[1] + 2, len(shares)))
    rows[:-2] = shares.T
    rows[-2] = np.count_nonzero(shares, axis=1)
    rows[-1] = entr(shares).sum(axis=1).round(12) + 1  # zero would read as absent
    return rows


def gaps(shares: Array, reference: Array, paired: IntArray, rng: np.random.Generator) -> Gaps:
    """Two-sample statistics between two tables, each near N(0, 1) if they share one distribution.

    Zeros: the difference in the share of samples that lack a taxon, on the arcsine scale.
    Margins, richness and diversity: the first four Legendre components of the ranks among
    non-zero values, which see location, spread, skew and tails. Pairs: the difference in rank
    correlation. `reference` has at least twice as many rows as `shares`.
    """
    n, size = len(shares), len(reference)
    scale = np.sqrt(n * size / (n + size))
    rows = profile(np.vstack([shares, reference]))
    ranks = midranks(rows)
    present = rows > 0
    here, there = present[:, :n].sum(axis=1), present[:, n:].sum(axis=1)
    both = np.maximum(here + there, 1)

    x = ranks - (n + size - both)[:, None]
    x *= 2 / both[:, None]
    x -= 1
    x *= present
    square = x * x
    weights = np.column_stack([np.arange(n + size) < n, np.ones(n + size)])
    sums = np.stack([power @ weights for power in (x, square, square * x, square * square)], axis=1)
    moments = sums[..., 0] - (here / both)[:, None] * sums[..., 1]
    smooth = moments @ _LEGENDRE / np.sqrt(np.maximum(here * there, 1) / both)[:, None]

    zeros = 2 * scale * (np.arccos(np.sqrt(here / n)) - np.arccos(np.sqrt(there / size)))
    pairs = scale * (correlations(ranks[paired, :n]) - correlations(ranks[paired, n:]))
    return {
        "zeros": zeros[:-2, None],
        "margins": smooth[:-2],
        "pairs": upper_triangle(pairs)[:, None],
        "richness": smooth[-2:-1],
        "diversity": smooth[-1:],
        "clustering": _clustering(ranks[paired], n, rng)[:, None],
    }


def _clustering(ranks: Array, n: int, rng: np.random.Generator) -> Array:
    """The gaps in the indices of separate groups, and how far the samples keep to themselves.

    The indices see a gap that the model lacks. A model with the right gaps can still give its
    groups the wrong shapes. That shows in the share of a sample's nearest neighbours, among the
    table's samples and twice as many draws, that are from the table.
    """
    count, total = min(n, MOST_CLUSTERED), ranks.shape[1]
    columns = (n * np.arange(3)[:, None] + np.arange(count) * n // count).ravel()
    scores = ndtri(np.arange(2 * total) / (2 * total))[(2 * ranks.T[columns]).astype(np.intp)]
    seen, drawn = (clustering_indices(each, rng) for each in np.split(scores, 3)[:2])
    wilks, valleys = (seen - drawn).T

    points = scores.astype(np.float32)
    distances = points[:count] @ points.T
    np.subtract((points**2).sum(axis=1) / 2, distances, out=distances)  # right within each row
    near = nearest(distances, NEIGHBOURS)
    own = np.count_nonzero(near[:, :count]) / np.count_nonzero(near)
    return np.concatenate(
        [np.sqrt(count) * wilks, valleys, [np.sqrt(count * NEIGHBOURS) * (3 * own - 1)]]
    )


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


def score(tables: list[Gaps]) -> Discrepancies:
    """Judge each table against all the others, so that none is treated as special.

    An aspect can fail in many items a little, in one item badly, or in all items the same way.
    Its score is the largest of the three, each standardised again.
    """
    aspects, items = {}, {}
    for aspect in tables[0]:
        z = _standardise(np.array([table[aspect] for table in tables]), LEAST_SPREAD)
        if aspect == "clustering":  # samples that are unusually near the draws are no misfit
            z[:, -1] = z[:, -1].clip(0)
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


def detectable(tables: list[Gaps], scores: Discrepancies, n: int, size: int) -> float:
    """The error in one rank correlation that is caught with `POWER`.

    The first table is the data's. The figure holds for 9 pairs in 10, from `n` samples and `size`
    draws.
    """
    critical = np.quantile(scores.overall[1:], 1 - LEVEL, method="weibull")
    worst = scores.items["pairs"][1:].max(axis=1)
    z = worst.mean() + critical * max(worst.std(), LEAST_SPREAD) + ndtri(POWER)
    spreads = np.std([table["pairs"] for table in tables[1:]], axis=0)
    return float(z * max(np.quantile(spreads, 0.9), LEAST_SPREAD) * np.sqrt(1 / n + 1 / size))


def _spread_out(z: Array) -> Array:
    """The mean square of each row, made near normal by a cube root, and standardised."""
    return _standardise(np.cbrt((z**2).mean(axis=1)), 0.7 * np.sqrt(2 / (9 * z.shape[1])))


def _standardise(values: Array, least_spread: float) -> Array:
    """Each entry of the first axis, less the mean of the others, over their spread."""
    count = len(values)
    centred = values - values.mean(axis=0)
    squares = centred**2
    others = (squares.sum(axis=0) - squares * (count / (count - 1))) / max(count - 2, 1)
    z: Array = centred * (count / (count - 1)) / np.sqrt(np.maximum(others, least_spread**2))
    return z
