"""More degrees of freedom for a variance, from a second one that it may or may not exceed."""

from typing import NamedTuple

import numpy as np
from scipy.special import digamma, polygamma

from cotaxa.arrays import Array

RATIOS = np.exp(np.arange(0, 8, 0.25))
"""The values that the ratio of the two variances may take."""
IMAGINED = 3
"""Responses spread evenly over those, which are added when the prior is fitted."""
STEPS = 50
_LOG_HALVES = np.linspace(-2, 15, 400)
_PRECISIONS = -np.log(polygamma(1, np.exp(_LOG_HALVES)))
"""A table from which to invert the variance of a chi-square's logarithm."""


class Variance(NamedTuple):
    """For each response, an estimate and its degrees of freedom."""

    values: Array
    freedom: Array


def pooled(own: Variance, lower: Variance) -> Variance:
    """The variance that `own` estimates, given an independent estimate of a `lower` bound on it.

    The true ratio of the two is at least 1, and has a prior that is fitted to the other responses.
    If they show that it is 1, the two are pooled, as in Student's test. If they say nothing, the
    prior is flat in the ratio's logarithm, and `own` keeps its degrees of freedom, as in Welch's.
    The posterior is returned as the scaled chi-square whose logarithm has its mean and variance.
    """
    total = own.freedom + lower.freedom
    upper = (own.freedom * own.values)[:, None]
    rest = (lower.freedom * np.maximum(lower.values, own.values / 100))[:, None]
    logs = np.log((upper + rest * RATIOS) / total[:, None])
    loglik = (lower.freedom[:, None] * np.log(RATIOS) - total[:, None] * logs) / 2
    likelihood = np.exp(loglik - loglik.max(axis=1, keepdims=True))
    prior = np.ones(RATIOS.size)
    for _ in range(STEPS):
        prior = prior * (1 / (likelihood @ prior) @ likelihood) + IMAGINED / RATIOS.size
    others = np.maximum(prior - _normalised(likelihood * prior), IMAGINED / RATIOS.size)
    posterior = _normalised(likelihood * others)
    mean = np.vecdot(posterior, logs)
    spread = np.vecdot(posterior, (logs - mean[:, None]) ** 2) + polygamma(1, total / 2)
    half = np.exp(np.interp(-np.log(spread), _PRECISIONS, _LOG_HALVES))
    return Variance(np.exp(mean + _bias(total / 2) - _bias(half)), 2 * half)


def _normalised(weights: Array) -> Array:
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _bias(half: Array) -> Array:
    """How far the mean logarithm of a variance estimate falls short, by half its freedom."""
    return np.asarray(np.log(half) - digamma(half))
