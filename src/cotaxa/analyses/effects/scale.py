"""The shift of scale that all taxa share: when one taxon blooms, every other share falls."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from cotaxa.analyses.regression import Estimate
from cotaxa.arrays import Array

PRIOR_SCALE = 0.3
"""Of the shift's prior, Student's t with 4 degrees of freedom, in natural logs."""
CHANGED = 0.2
CHANGED_SPREAD = 3.5
"""A priori, that share of taxa change, and their t-statistics have this standard deviation."""
_GRID = np.linspace(-4, 4, 161)


class Shift(NamedTuple):
    """In natural logs."""

    mean: float = 0
    variance: float = 0

    def removed(self, found: Estimate, slopes: Array) -> Estimate:
        """`slopes` says how far a shift of 1 moves each estimate."""
        variance = found.variance + self.variance * slopes**2
        return Estimate(found.values - self.mean * slopes, variance, found.freedom)


def shift_of_scale(found: Estimate, slopes: Array, span: float) -> Shift:
    """The posterior of the shift, where most taxa are unchanged. Its prior is for `span` units."""
    errors, shifts = np.sqrt(found.variance), _GRID
    t, loadings = found.values / errors, slopes / span / errors
    for _ in range(2):  # the second grid lies where the first found the posterior
        squares = (t - shifts[:, None] * loadings) ** 2 / 2
        wide = squares / CHANGED_SPREAD**2
        odds = (1 - CHANGED) / CHANGED * CHANGED_SPREAD * np.exp(-np.minimum(squares - wide, 50))
        loglik = (np.log1p(odds) - wide).sum(axis=1)
        posterior = softmax(loglik - 2.5 * np.log1p((shifts / PRIOR_SCALE) ** 2 / 4))
        mean = posterior @ shifts
        variance = posterior @ (shifts - mean) ** 2 + (shifts[1] - shifts[0]) ** 2 / 12
        shifts = mean + _GRID[::4] * np.sqrt(variance)
    return Shift(mean / span, variance / span**2)
