"""Selecting among many tests at a false discovery rate."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from cotaxa.arrays import Array

LEAST_P = 1e-300
"""Smaller p-values are raised to this, since they would round to zero."""
LARGEST_MEAN = 8
"""Of a z-score. One beyond it counts as this large."""
PRIOR_NULLS, PRIOR_OTHERS = 3, 0.02
"""Imagined tests with mean 0, and with each other mean, added when the prior is fitted."""
_GRID = np.linspace(-LARGEST_MEAN, LARGEST_MEAN, 801)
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
    # As SciPy's false_discovery_control, whose import takes longer than a small analysis.
    p = np.minimum(p / weights, 1)
    order, q = np.argsort(-p), np.empty(p.size)
    q[order] = np.minimum.accumulate(p[order] * p.size / np.arange(p.size, 0, -1))
    return q


def _densities(z: Array, least: int) -> tuple[Array, Array]:
    """On a grid, the expected number of all tests and of those that are null or of the other sign.

    A z-score is normal with variance 1 about a whole number. The shares of those means are fitted
    by EM, and need not be symmetric. The fit is to a fine histogram, so its time does not grow
    with the number of tests.
    """
    means = np.r_[-LARGEST_MEAN : 1 - least, 0, least : LARGEST_MEAN + 1]
    places = np.rint(np.interp(z, _GRID, np.arange(_GRID.size))).astype(np.int64)
    used, counts = np.unique(places, return_counts=True)
    likelihood = (
        np.exp(-((_GRID[:, None] - means) ** 2) / 2) * (_GRID[1] - _GRID[0]) / np.sqrt(2 * np.pi)
    )
    seen, prior = likelihood[used], np.ones(means.size)
    imagined = np.where(means == 0, PRIOR_NULLS, PRIOR_OTHERS)
    for _ in range(150):
        prior = prior * (counts / (seen @ prior) @ seen) + imagined
    prior *= z.size / prior.sum()
    return likelihood @ prior, (likelihood * (_GRID[:, None] * means <= 0)) @ prior


def sign_q_values(z: Array, strata: ArrayLike | None = None, *, least: int = 2) -> Array:
    """For each test, the expected share of nulls and wrong signs among those at least as sure.

    Parameters
    ----------
    z : array of shape (n_tests,)
        Signed, and standard normal where nothing is there. A NaN is no test, and gives NaN.
    strata : array of shape (n_tests,), optional
        Labels of kinds of test that each have a prior of their own. All are selected together.
    least : int, default 2
        The least mean of a z-score, besides 0, that the prior allows. With 2, a fainter signal
        counts as none. With 1 it counts as real, which suits tests whose sign is all that matters.

    Returns
    -------
    array of shape (n_tests,)
        Select where it is at most the false discovery rate.

    Notes
    -----
    Tests are ranked by their chance of being null or of the other sign (Stephens 2017), under a
    prior that is fitted to all of them. The number of errors down to a rank is estimated twice: as
    the sum of those chances, which is too high where the findings are few and marginal, and as the
    number that the prior expects so far out, which is too low since the same tests chose the
    ranking. Their geometric mean is used. Few tests say little about a prior, so with m tests the
    result is averaged geometrically with `q_values`, whose weight is 1 / (1 + (m / 15)^2). It is
    never below the test's own p-value: sure findings cannot carry one without evidence.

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
    rates, curves = np.empty(z.size), []
    for own in (kinds == kind for kind in np.unique(kinds)):
        every, wrong = _densities(z[own], least)
        rates[own] = np.exp(np.interp(z[own], _GRID, np.log(wrong / every)))
        curves.append([wrong / every, wrong])
    along, wrong = np.hstack(curves)[:, np.argsort(np.hstack(curves)[0])]
    levels, places, ties = np.unique(rates, return_inverse=True, return_counts=True)
    ranks = np.cumsum(ties)
    expected = np.interp(levels, along, np.cumsum(wrong) - wrong / 2) / ranks
    expected = np.minimum.accumulate(expected[::-1])[::-1]
    fitted = np.minimum(np.sqrt(np.cumsum(levels * ties) / ranks * expected), 1)[places]
    p, weight = p_values(z), 1 / (1 + (z.size / FEW_TESTS) ** 2)
    q[tested] = np.maximum(fitted ** (1 - weight) * q_values(p) ** weight, p)
    return q
