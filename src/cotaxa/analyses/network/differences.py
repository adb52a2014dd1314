"""Whether the networks of two groups differ as a whole, and in which pairs."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial.distance import squareform
from scipy.special import chdtrc

from cotaxa.analyses.multiple_testing import LEAST_P, p_values, q_values, sign_q_values
from cotaxa.analyses.network.power import typical, z_needed
from cotaxa.analyses.network.selection import tested
from cotaxa.analyses.network.tasks import GroupResult, WholeResult
from cotaxa.arrays import Array, IntArray
from cotaxa.latent.dependence.contrast import contrast
from cotaxa.latent.dependence.partial import CLEAR, STRONGEST, Z_95, Attenuation, pairs
from cotaxa.latent.observations import FEWEST_TAXA

MOST_GROUPS_IN_ALL_PAIRS = 4
SINGLE_PAIR_SHARE = 0.2
"""Of the level of the whole networks' test. A sum would miss one great difference among many."""
DIFFERENCE_COLUMNS = (
    "group_a",
    "group_b",
    "taxon_a",
    "taxon_b",
    "partial_correlation_a",
    "partial_correlation_b",
    "difference",
    "ci_low",
    "ci_high",
)
COMPARISON_COLUMNS = ("group_a", "group_b", "p", "q", "candidates", "smallest_detectable")


class _Comparison(NamedTuple):
    rows: pd.DataFrame
    p: float
    error: float
    attenuation: Attenuation
    """These two are of the median pair."""


def compare_groups(
    groups: Sequence[GroupResult], whole: WholeResult, fdr: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each pair of groups, and one for each pair of taxa in them.

    Up to four groups are compared in all pairs. More are each compared with the first. One false
    discovery rate covers all the differences, and none is selected unless its networks differ.
    """
    compared = list(combinations(groups, 2))
    if len(groups) > MOST_GROUPS_IN_ALL_PAIRS:
        compared = compared[: len(groups) - 1]
    found = {
        (a.name, b.name): _compare(a, b, whole, taxa)
        for a, b in compared
        if len(taxa := a.estimate.taxa.index.intersection(b.estimate.taxa.index, sort=False))
        >= FEWEST_TAXA
    }
    empty = pd.DataFrame(columns=[*DIFFERENCE_COLUMNS, "z", "screen"])
    rows = pd.concat([each.rows for each in found.values()]) if found else empty
    z, levels = rows["z"].to_numpy(np.float64), q_values(np.array([c.p for c in found.values()]))
    floors = np.repeat(levels, [len(each.rows) for each in found.values()])
    q = np.maximum(sign_q_values(z, rows["screen"]), floors)

    def summary(own: _Comparison) -> tuple[int, float]:
        reach = z_needed(fdr, int((q <= fdr).sum()), q.size) * own.error
        return int((own.rows["screen"] > 0).sum()), -float(own.attenuation.latent(np.array(-reach)))

    summaries = [
        (*names, own.p, level, *summary(own))
        for (names, own), level in zip(found.items(), levels, strict=True)
    ]
    differences = tested(rows[list(DIFFERENCE_COLUMNS)], z, q, fdr)
    return pd.DataFrame(summaries, columns=COMPARISON_COLUMNS), differences


def _compare(a: GroupResult, b: GroupResult, whole: WholeResult, taxa: pd.Index) -> _Comparison:
    """The groups count as independent: a subject in both makes their estimates more alike, and so
    the test more cautious."""
    in_a, in_b, shared = (each.estimate.taxa.index.get_indexer(taxa) for each in (a, b, whole))
    groups = [(a.residuals, in_a), (b.residuals, in_b)]
    along = a.along_components, b.along_components
    gap, variance, thinning = contrast(groups, along, whole.coefficients[np.ix_(shared, shared)])
    own = np.stack([_among(a, in_a), _among(b, in_b)], axis=1)
    observed, errors, slopes = own[:3] * thinning
    # The precision-weighted mean is independent of the difference, so it may choose what to test.
    common, precision = np.average(observed, 0, errors**-2, returned=True)
    evidence = np.abs(common) * np.sqrt(precision)
    screen = np.digitize(evidence, (Z_95, CLEAR))
    # What is left of a batch in one group inflates every z alike: genomic control.
    others = (gap**2 / variance)[screen == 0]
    error = np.sqrt(variance * max(others.sum() / max(others.size, 1), 1))
    z, attenuation = gap / error, Attenuation(slopes.mean(axis=0), own[3].mean(axis=0))
    moved = gap * [[1], [-1]] / (errors[::-1] ** 2 * precision)
    sizes = attenuation.latent(np.tanh(np.arctanh(common.clip(-STRONGEST, STRONGEST)) + moved))
    difference, (one, other) = sizes[0] - sizes[1], pairs(len(taxa))
    # The interval reaches zero where the test does.
    reach = Z_95 * np.divide(np.abs(difference), np.abs(z), out=error.copy(), where=z != 0)
    bounds = np.clip([difference - reach, difference + reach], -2, 2)
    cells = (a.name, b.name, taxa[one], taxa[other], *sizes, difference, *bounds)
    rows = pd.DataFrame(dict(zip(DIFFERENCE_COLUMNS, cells, strict=True)))
    p = _whole_p(z, np.minimum(evidence / CLEAR, 1) ** 4, common * (screen > 1))
    return _Comparison(
        rows.assign(z=z, screen=screen), p, float(np.median(error)), typical(attenuation)
    )


def _whole_p(z: Array, weights: Array, edges: Array) -> float:
    """Bonferroni's combination of a weighted sum of z^2 with Simes' test of single pairs.

    The estimates of pairs jk and jl correlate by about the partial correlation of k and l, which
    widens the sum's chi-square (Satterthwaite's approximation).
    """
    single, square = float(q_values(p_values(z)).min()), squareform(weights)
    spread = (weights @ weights + (square @ squareform(edges**2) * square).sum()) / weights.sum()
    summed = float(chdtrc(weights.sum() / spread, weights @ z**2 / spread))
    return max(min(summed / (1 - SINGLE_PAIR_SHARE), single / SINGLE_PAIR_SHARE, 1.0), LEAST_P)


def _among(group: GroupResult, columns: IntArray) -> Array:
    """Of these taxa's pairs in the group's own network: the estimate, its error and attenuation."""
    partial, (one, other) = group.estimate.partial, pairs(len(group.estimate.taxa))
    rows = np.isin(one, columns) & np.isin(other, columns)
    return np.array([partial.observed, partial.error, *partial.attenuation])[:, rows]
