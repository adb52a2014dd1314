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
from cotaxa.analyses.network.tasks import GroupResult
from cotaxa.arrays import Array, BoolArray
from cotaxa.latent.dependence.partial import Z_95, Attenuation, Partial, pairs, tail_factor
from cotaxa.latent.observations import FEWEST_TAXA

MOST_GROUPS_IN_ALL_PAIRS = 4
SCREENS = (Z_95, 3.0)
"""Of the z of both groups together. Pairs above the first are candidates, and each of the three
classes has a prior of its own."""
RELATIVE_ERROR = 0.13
"""Of a difference, over the pair's common correlation. The correction for noise, and the shrinkage
of other taxa, are not quite the same in groups of different size and make-up."""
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


def compare_groups(groups: Sequence[GroupResult], fdr: float) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each pair of groups, and one for each pair of taxa in them.

    Up to four groups are compared in all pairs. More are each compared with the first. One false
    discovery rate covers all the differences, and none is selected unless its networks differ.
    """
    compared = list(combinations(groups, 2))
    if len(groups) > MOST_GROUPS_IN_ALL_PAIRS:
        compared = compared[: len(groups) - 1]
    found = {
        (a.name, b.name): _compare(a, b, taxa)
        for a, b in compared
        if len(taxa := a.estimate.taxa.index.intersection(b.estimate.taxa.index, sort=False))
        >= FEWEST_TAXA
    }
    empty = pd.DataFrame(columns=[*DIFFERENCE_COLUMNS, "z", "screen"])
    rows = pd.concat([each.rows for each in found.values()]) if found else empty
    z, whole = rows["z"].to_numpy(np.float64), q_values(np.array([c.p for c in found.values()]))
    floors = np.repeat(whole, [len(each.rows) for each in found.values()])
    q = np.maximum(sign_q_values(z, rows["screen"]), floors)

    def summary(own: _Comparison) -> tuple[int, float]:
        reach = z_needed(fdr, int((q <= fdr).sum()), q.size) * own.error
        return int((own.rows["screen"] > 0).sum()), -float(own.attenuation.latent(np.array(-reach)))

    summaries = [
        (*names, own.p, level, *summary(own))
        for (names, own), level in zip(found.items(), whole, strict=True)
    ]
    differences = tested(rows[list(DIFFERENCE_COLUMNS)], z, q, fdr)
    return pd.DataFrame(summaries, columns=COMPARISON_COLUMNS), differences


def _compare(first: GroupResult, second: GroupResult, taxa: pd.Index) -> _Comparison:
    """Each group's estimate is set against what one common latent correlation would show in it.

    The groups count as independent: a subject in both makes their estimates more alike, and so the
    test more cautious.
    """
    a, b = (_among(group, taxa) for group in (first, second))
    observed = np.array([a.observed, b.observed])
    attenuation = Attenuation(*np.stack([a.attenuation, b.attenuation], axis=1))
    errors = np.array([a.sampling_error, b.sampling_error])
    # The precision-weighted mean is independent of the difference, so it may choose what to test.
    weights = (attenuation.slope / errors) ** 2
    common = np.average([a.correlation, b.correlation], 0, weights)
    pooled = (weights * observed / attenuation.slope).sum(axis=0) / np.sqrt(weights.sum(axis=0))
    slopes = attenuation.slope / (1 - attenuation.curvature * common) ** 2
    gap = np.subtract(*((observed - attenuation.observed(common)) / slopes))
    error = np.hypot(*(errors / slopes))
    error = np.hypot(error, RELATIVE_ERROR * common)
    welch = error**4 / ((errors / slopes) ** 4 / [a.samples, b.samples]).sum(axis=0)
    error *= tail_factor(gap / error, welch, np.zeros(1))
    screen = np.digitize(np.abs(pooled), SCREENS)
    # What is left of a batch in one group inflates every z alike: genomic control.
    others = (gap / error)[screen == 0]
    inflation = np.sqrt(max((others**2).sum() / max(others.size, 1), 1))
    z, difference, (one, other) = (
        gap / (error * inflation),
        a.correlation - b.correlation,
        pairs(len(taxa)),
    )
    # The interval reaches zero where the test does.
    reach = Z_95 * np.divide(np.abs(difference), np.abs(z), out=error.copy(), where=z != 0)
    columns = (first.name, second.name, taxa[one], taxa[other], a.correlation, b.correlation)
    bounds = np.clip([difference - reach, difference + reach], -2, 2)
    rows = pd.DataFrame(dict(zip(DIFFERENCE_COLUMNS, (*columns, difference, *bounds), strict=True)))
    p = _whole_p(z, screen > 0, np.average(observed, 0, weights) * (screen > 1))
    typical_error = float(np.median(np.hypot(*errors)) * inflation)
    both = Attenuation(*np.mean(attenuation, axis=1))
    return _Comparison(rows.assign(z=z, screen=screen), p, typical_error, typical(both))


def _whole_p(z: Array, candidate: BoolArray, edges: Array) -> float:
    """Bonferroni's combination of the candidates' sum of z^2 with Simes' test of single pairs.

    The estimates of pairs jk and jl correlate by about the partial correlation of k and l, which
    widens the sum's chi-square (Satterthwaite's approximation).
    """
    single = float(q_values(p_values(z)).min())
    if not (count := int(candidate.sum())):
        return single
    chosen = squareform(candidate.astype(np.float64))
    spread = 1 + (chosen @ squareform(edges**2) * chosen).sum() / count
    summed = float(chdtrc(count / spread, (z[candidate] ** 2).sum() / spread))
    return max(min(summed / (1 - SINGLE_PAIR_SHARE), single / SINGLE_PAIR_SHARE, 1.0), LEAST_P)


def _among(group: GroupResult, taxa: pd.Index) -> Partial:
    kept, (first, second) = group.estimate.taxa.index.isin(taxa), pairs(len(group.estimate.taxa))
    *values, attenuation = group.comparable
    rows = kept[first] & kept[second]
    observed, error, sampling, samples = (np.asarray(each)[rows] for each in values)
    return Partial(observed, error, sampling, samples, Attenuation(*np.array(attenuation)[:, rows]))
