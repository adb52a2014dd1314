"""Step 3 for thousands of repeats at once: two-sample tests against draws from one distribution.

Each test takes the `observed` scores and the simulated `reference`, both sorted. It returns a
function of `places`, whose rows are sorted indices into `reference`, that says for each row if
SciPy's test of `observed` against `reference[row]` has p below `LEVEL`. Ties count as there.
"""

from collections.abc import Callable
from itertools import combinations
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri, gammaln, ndtri

from cotaxa.analyses.monte_carlo import LEVEL
from cotaxa.arrays import Array, BoolArray

MOST_BINS = 10
LEAST_PER_BIN = 5
EXACT_RANK_SUM_UP_TO = 8

Places: TypeAlias = NDArray[np.int32]
Verdicts: TypeAlias = Callable[[Places], BoolArray]


def kolmogorov_smirnov(observed: Array, reference: Array) -> Verdicts:
    """`ks_2samp`, exact and two-sided.

    The two step functions are c/n apart somewhere just when an order statistic of the draws
    passes the observed one that lies c - 1 ranks away.
    """
    n = observed.size
    lag = _critical_gap(n) - 1
    below = np.searchsorted(reference, observed[: n - lag], "left").astype(np.int32)
    above = np.searchsorted(reference, observed[lag:], "right").astype(np.int32)

    def rejects(places: Places) -> BoolArray:
        return np.asarray(((places[:, lag:] < below) | (places[:, : n - lag] >= above)).any(axis=1))

    return rejects


def mann_whitney(observed: Array, reference: Array) -> Verdicts:
    """`mannwhitneyu`, two-sided, with its corrections for ties and continuity."""
    n = observed.size
    smaller = np.searchsorted(observed, reference, "left")
    equal = np.searchsorted(observed, reference, "right") - smaller
    beaten = smaller + equal / 2
    first_equal = np.searchsorted(reference, reference, "left").astype(np.int32)
    own_ties = np.unique_counts(observed).counts
    column = np.arange(n, dtype=np.int32)
    exact = _exact_rank_sum_tails(n) if n <= EXACT_RANK_SUM_UP_TO else None

    def rejects(places: Places) -> BoolArray:
        excess = np.abs(beaten.take(places).sum(axis=1) - n * n / 2)
        # Ties count as the sum of t^3 - t, and a draw that joins t equal values adds 3 t (t + 1).
        starts = column * (np.diff(first_equal.take(places), axis=1, prepend=np.int32(-1)) > 0)
        joined = (column - np.maximum.accumulate(starts, axis=1) + equal.take(places)).astype(float)
        ties = (own_ties**3.0 - own_ties).sum() + 3 * np.einsum("ij,ij->i", joined, joined + 1)
        variance = n * n / 12 * (2 * n + 1 - ties / (2 * n * (2 * n - 1)))
        rejected: BoolArray = excess - 0.5 > ndtri(1 - LEVEL / 2) * np.sqrt(variance.clip(0))
        if exact is None:
            return rejected
        return np.where(ties == 0, exact[(2 * excess).astype(int)] < LEVEL, rejected)

    return rejects


def chi_squared(observed: Array, reference: Array) -> Verdicts:
    """`chi2_contingency`, uncorrected, on the bins of `bin_edges` that either sample fills."""
    edges = bin_edges(observed)
    bins, bin_of = edges.size + 1, np.searchsorted(edges, reference)
    seen = np.bincount(np.searchsorted(edges, observed), minlength=bins)
    critical = np.append(np.inf, chdtri(np.arange(1, bins), LEVEL))

    def rejects(places: Places) -> BoolArray:
        cells = bin_of.take(places) + bins * np.arange(len(places))[:, None]
        drawn = np.bincount(cells.ravel(), minlength=bins * len(places)).reshape(-1, bins)
        statistic = ((drawn - seen) ** 2 / np.maximum(drawn + seen, 1)).sum(axis=1)
        return np.asarray(statistic > critical[np.count_nonzero(drawn + seen, axis=1) - 1])

    return rejects


def bin_edges(observed: Array) -> Array:
    """Upper edges, included, that cut the observed scores into up to ten equal groups.

    >>> bin_edges(np.arange(15.0))
    array([4., 9.])
    """
    bins = int(np.clip(observed.size // LEAST_PER_BIN, 2, MOST_BINS))
    return np.unique(np.quantile(observed, np.arange(1, bins) / bins, method="inverted_cdf"))


TESTS: dict[str, Callable[[Array, Array], Verdicts]] = {
    "ks": kolmogorov_smirnov,
    "mannwhitney": mann_whitney,
    "chisquared": chi_squared,
}


def _critical_gap(n: int) -> int:
    """The least c with P(D >= c/n) = 2 sum_k (-1)^(k+1) C(2n, n - kc) / C(2n, n) below LEVEL."""
    for gap in range(int(np.sqrt(n)), n + 1):
        steps = np.arange(gap, n + 1, gap)
        terms = np.exp(2 * gammaln(n + 1) - gammaln(n - steps + 1) - gammaln(n + steps + 1))
        if 2 * (terms[::2].sum() - terms[1::2].sum()) < LEVEL:
            return gap
    return n + 1


def _exact_rank_sum_tails(n: int) -> Array:
    """P(|U - n^2 / 2| >= k / 2) for k = 0 to n^2, when two samples of n have no ties."""
    sums = np.array([sum(ranks) for ranks in combinations(range(2 * n), n)])
    tails: Array = (np.abs(sums - sums.mean()) >= np.arange(n * n + 1)[:, None] / 2).mean(axis=1)
    return tails
