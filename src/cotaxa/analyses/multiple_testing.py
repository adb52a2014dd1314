"""Selecting among many tests at a false discovery rate."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtr
from scipy.stats import false_discovery_control

from cotaxa.arrays import Array

LEAST_P = 1e-300
"""Smaller p-values are raised to this, since they would round to zero."""
PRIOR_MEANS = np.r_[-8:-1, 0, 2:9]
"""The values that a z-score's mean may take. One nearer to 0 than 2 cannot be told from 0."""
PRIOR_COUNTS = np.where(PRIOR_MEANS == 0, 9, 0.02)
"""Imagined tests at each mean, added to the real ones when the prior is fitted."""
FEW_TESTS = 15
"""With this many tests, the fitted prior and Benjamini and Hochberg's rule count equally."""


def p_values(z: Array) -> Array:
    """Two-sided."""
    return np.asarray(np.maximum(2 * ndtr(-np.abs(z)), LEAST_P))


def q_values(p: Array, weights: Array | float = 1.0) -> Array:
    """The least false discovery rate at which Benjamini and Hochberg (1995) select each test.

    `weights` must have mean 1, and be independent of the p-values of true null hypotheses.

    >>> q_values(np.array([0.04, 0.01, 0.9])).round(2).tolist()
    [0.06, 0.03, 0.9]
    """
    return np.asarray(false_discovery_control(np.minimum(p / weights, 1)))


def false_sign_rates(z: Array) -> Array:
    """Each z-score's chance of being null or of the other sign (Stephens 2017).

    A z-score is normal with variance 1 about one of `PRIOR_MEANS`. Their shares are fitted to all
    of `z` by EM, and need not be symmetric. The fit is to a fine histogram, so its time does not
    grow with the number of tests.
    """
    grid = np.linspace(PRIOR_MEANS[0], PRIOR_MEANS[-1], 801)
    places = np.rint(np.interp(z, grid, np.arange(grid.size))).astype(np.int64)
    used, counts = np.unique(places, return_counts=True)
    likelihood = np.exp(-((grid[:, None] - PRIOR_MEANS) ** 2) / 2)
    seen, prior = likelihood[used], np.ones(PRIOR_MEANS.size)
    for _ in range(300):
        prior = prior * (counts / (seen @ prior) @ seen) + PRIOR_COUNTS
    wrong = (likelihood * (grid[:, None] * PRIOR_MEANS <= 0)) @ prior / (likelihood @ prior)
    return np.asarray(np.exp(np.interp(z, grid, np.log(wrong))))


def sign_q_values(z: Array, strata: ArrayLike | None = None) -> Array:
    """For each test, the expected share of nulls and wrong signs among those at least as sure.

    Parameters
    ----------
    z : array of shape (n_tests,)
        Signed, and standard normal where nothing is there. A NaN is no test, and gives NaN.
    strata : array of shape (n_tests,), optional
        Labels of kinds of test that each have a prior of their own. All are selected together.

    Returns
    -------
    array of shape (n_tests,)
        Select where it is at most the false discovery rate.

    Notes
    -----
    It is the running mean of the sorted `false_sign_rates`. Few tests say little about a prior, so
    with m tests it is averaged geometrically with `q_values`, whose weight is 1 / (1 + (m / 15)^2).
    It is never below the test's own p-value: sure findings cannot carry one without evidence.

    Examples
    --------
    >>> (sign_q_values(np.array([5.0, -4.0, 1.0, 0.2])) <= 0.05).tolist()
    [True, True, False, False]
    """
    q, tested = np.full(z.shape, np.nan), ~np.isnan(z)
    if not tested.any():
        return q
    z = z[tested]
    kinds = np.zeros(z.size) if strata is None else np.asarray(strata)[tested]
    rates = np.empty(z.size)
    for kind in np.unique(kinds):
        rates[kinds == kind] = false_sign_rates(z[kinds == kind])
    _, places, ties = np.unique(rates, return_inverse=True, return_counts=True)
    fitted = (np.cumsum(np.bincount(places, rates)) / np.cumsum(ties))[places]
    p, weight = p_values(z), 1 / (1 + (z.size / FEW_TESTS) ** 2)
    q[tested] = np.maximum(fitted ** (1 - weight) * q_values(p) ** weight, p)
    return q


def ranked(
    rows: pd.DataFrame,
    z: Array,
    fdr: float,
    weights: Array | float = 1.0,
    least_q: Array | float = 0.0,
) -> pd.DataFrame:
    """`rows` with the columns `p`, `q` and `selected`, the strongest evidence first."""
    p = p_values(z)
    q = np.maximum(q_values(p, weights), least_q)
    tested = rows.assign(p=p, q=q, selected=q <= fdr)
    return tested.iloc[np.lexsort((-np.abs(z), q))].reset_index(drop=True)
