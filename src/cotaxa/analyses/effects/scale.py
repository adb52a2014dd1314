"""The shift of scale that all taxa share: when one taxon blooms, every other share falls."""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from cotaxa.analyses.regression import Estimate
from cotaxa.arrays import Array

PRIOR_SCALE = 0.3
"""Of the shift's normal prior, in natural logs."""
CHANGED_SHARES = np.array([0.2, 0.5], np.float32)
CHANGED_CENTRES = np.array([-3, 0, 3], np.float32)
CHANGED_SCALE = 2.5
"""Some share of the taxa change, and their statistics follow Student's t with 3 degrees of freedom
about some centre. Each share and centre is as likely as any other."""
_GRID = np.linspace(-4, 4, 41)


class Shift(NamedTuple):
    """In natural logs."""

    mean: float = 0
    variance: float = 0

    def removed(self, found: Estimate, slopes: Array) -> Estimate:
        """`slopes` says how far a shift of 1 moves each estimate."""
        variance = found.variance + self.variance * slopes**2
        return Estimate(found.values - self.mean * slopes, variance, found.freedom)


def on_both_sides(present: Array, weights: Array) -> Array:
    """Each taxon's prevalence on one side of a contrast, over the greater one on the other."""
    sides = np.maximum([weights, -weights], 0)
    seen = sides @ present / sides.sum(axis=1)[:, None]
    return np.asarray(seen.min(axis=0) / np.maximum(seen.max(axis=0), 1e-12))


def shift_of_scale(found: Estimate, slopes: Array, span: float, weights: Array) -> Shift:
    """The posterior of the shift, where most taxa are unchanged. Its prior is for `span` units.

    A taxon counts by its weight. One that is seen on only one side measures no ratio, and the many
    that colonise an infant would else pass for those that stand still.
    """
    errors, shifts = np.sqrt(found.variance), _GRID
    t, loadings = found.values / errors, slopes / span / errors
    odds = (CHANGED_SHARES / (1 - CHANGED_SHARES))[:, None, None, None]
    for _ in range(3):  # each grid lies where the one before found the posterior
        left = (t - shifts[:, None] * loadings).astype(np.float32)
        tails = 1 + (left - CHANGED_CENTRES[:, None, None]) ** 2 / 3 / CHANGED_SCALE**2
        unchanged = np.exp(-np.minimum(left**2, 150) / 2) / np.float32(np.sqrt(2 * np.pi))
        changed = np.float32(2 / (np.pi * np.sqrt(3) * CHANGED_SCALE)) / tails**2
        each = np.log(unchanged + odds * changed) @ weights
        loglik = logsumexp(each - weights.sum() * np.log1p(odds[..., 0]), axis=(0, 1))
        posterior = softmax(loglik - (shifts / PRIOR_SCALE) ** 2 / 2)
        mean = posterior @ shifts
        variance = posterior @ (shifts - mean) ** 2 + (shifts[1] - shifts[0]) ** 2 / 12
        shifts = mean + _GRID * np.sqrt(variance)
    return Shift(mean / span, variance / span**2)
