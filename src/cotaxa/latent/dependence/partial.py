"""Each pair's partial correlation: the two regressions' estimates as one, and its latent size."""

from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
from scipy.spatial.distance import squareform
from scipy.special import ndtri

from cotaxa.arrays import Array, IntArray
from cotaxa.latent.dependence.regressions import Regressions
from cotaxa.latent.residuals import Residuals

Z_95 = float(ndtri(0.975))
STRONGEST = 0.99
"""No latent correlation is reported as nearer to 1 or -1."""
LEAST_SIGNAL = 0.15
"""The share of a taxon's residual variance that is not put down to sequencing, at least."""
CURVATURE = 0.02
"""Taxa follow a gradient along curves. If its straight line makes two of them correlate by r, their
curves add a multiple of r^2 (Mehler's second term). This is the prior scale of that multiple's
variance."""
USUAL_NOISE = 0.5
"""In real tables, the others leave more of the median taxon's variance unexplained. Far less marks
repeats of a few specimens, whose correlations have the tails of a few samples."""
CLEAR = 3
"""The z beyond which a pair looks like an edge."""


class Attenuation(NamedTuple):
    """A latent correlation r shows in the scores as `slope` r / (1 - `curvature` r).

    Noise weakens a correlation. But two taxa that go together also share their zeros, so for exact
    copies that part of the noise is no loss.
    """

    slope: Array
    curvature: Array

    @classmethod
    def of(cls, variances: Array, sequencing: Array, censoring: Array) -> Self:
        """Each argument has a row for either taxon of the pairs, in the units of `Scores`.

        The noise of zeros is about quadratic in the latent value. So where the share R^2 of a
        taxon has been explained, that noise is 1 + R^2 times as large beside what is left.
        """
        signal = np.maximum(1 - sequencing / variances, LEAST_SIGNAL)
        ratio = censoring * (2 - np.minimum(signal * variances / (1 + censoring), 1))
        shared = np.sqrt(ratio.prod(axis=0))
        return cls(np.sqrt((signal / (1 + ratio)).prod(axis=0)), shared / (1 + shared))

    @classmethod
    def reliability(cls, variances: Array, noise: Array) -> Array:
        """The latent share of each taxon's variance. `noise` has a row for either kind."""
        return cls.of(variances[None], *noise[:, None]).slope ** 2

    def latent(self, observed: Array) -> Array:
        divisor = np.maximum(self.slope + self.curvature * observed, 1e-9)
        return np.clip(observed / divisor, -STRONGEST, STRONGEST)

    def observed(self, latent: Array | float) -> Array:
        return np.asarray(self.slope * latent / (1 - self.curvature * latent))


class Partial(NamedTuple):
    """One value for each pair of taxa, in the order of `pairs`."""

    observed: Array
    """The partial correlation of the scores."""
    error: Array
    """Divided by this, the estimate of a pair without an edge is standard normal."""
    sampling_error: Array
    samples: Array
    """The independent samples that would tell as much."""
    attenuation: Attenuation

    @classmethod
    def of(
        cls, found: Regressions, residuals: Residuals, effects: Array, skews: Array, along: Array
    ) -> Self:
        """With the pairs' design `effects`, the `skews` of what the regressions leave, and the
        correlations `along` the components that are adjusted for."""
        variance = residuals.spread**2
        ends = np.array(pairs(len(variance)))
        both, left = ends * len(variance) + ends[::-1], found.noise[ends, 0]
        sampling = found.variances.take(both).astype(np.float64)
        null, effect = sampling + found.narrow[ends, 0], effects.take(both[0])
        z = found.estimates.take(both) / np.sqrt(null * effect)
        precision = np.sqrt(left / (left[::-1] * null * effect)).sum(axis=0)
        observed = z.sum(axis=0) / precision
        # The two regressions share most of their error. Clipping keeps the edges out of this.
        clipped = z.clip(-2, 2) - z.clip(-2, 2).mean()
        alike = clipped.prod(axis=0).mean() / ((clipped**2).mean() + 1e-12)
        error = np.sqrt(2 + 2 * max(alike, 0)) / precision
        share = (sampling / null).mean(axis=0)
        samples = (residuals.samples + 1) * share / effect
        skew = skews[ends].prod(axis=0) * (samples / residuals.freedom) ** 1.5
        distinct = samples * min(np.median(found.noise) / USUAL_NOISE, 1) ** 2
        tails = tail_factor(observed / error, distinct, skew / np.sqrt(residuals.freedom))
        given_others = np.minimum(left / np.maximum(1 - observed**2, 1e-6), 1) * variance[ends]
        attenuation = Attenuation.of(given_others, *residuals.noise[:, ends])
        unreliable = 1 - Attenuation.reliability(found.noise[:, 0] * variance, residuals.noise)
        total = np.hypot(error * tails, _through_partners(observed, error, unreliable))
        total = np.hypot(total, _of_curves(observed, total, along.take(both[0]) ** 2))
        return cls(observed, total, error * np.sqrt(share), samples, attenuation)

    @property
    def z(self) -> Array:
        return self.observed / self.error

    @property
    def correlation(self) -> Array:
        """That of the latent abundances."""
        return self.attenuation.latent(self.observed)

    def interval(self) -> tuple[Array, Array]:
        """95%. It holds zero unless the test rejects zero."""
        low, high = (self.observed + side * Z_95 * self.error for side in (-1, 1))
        return self.attenuation.latent(low), self.attenuation.latent(high)


def _through_partners(observed: Array, error: Array, unreliable: Array) -> Array:
    """What stays of the paths through third taxa, which a regression sees only with their noise."""
    kept = np.maximum(1 - (CLEAR * error) ** 2 / (observed**2 + 1e-12), 0)
    edges = squareform((observed * kept).astype(np.float32))
    return np.asarray(squareform(edges * unreliable.astype(np.float32) @ edges, checks=False))


def _of_curves(observed: Array, error: Array, squares: Array) -> Array:
    """A multiple of `squares`. Its variance is the posterior mode, by Fisher's scoring."""
    variance = 0.0
    for _ in range(3):
        total = error**2 + variance * squares**2
        slopes, chi = squares**2 / total, np.minimum(observed**2 / total, CLEAR**2)
        score = slopes @ (chi - chi.mean()) / 2 - variance / CURVATURE**2
        variance = max(variance + score / (slopes @ slopes / 2 + CURVATURE**-2), 0)
    return np.asarray(variance**0.5 * squares)


def tail_factor(t: Array, samples: Array, skew: Array) -> Array:
    """What `t` must be divided by to have normal tails: Student's, and then a gamma's.

    Two rare taxa meet by chance more readily than they avoid each other, which skews their sum of
    products. Each step is the root of a deviance, and the second acts only on the longer tail.
    """
    squares, freedom = t**2 + 1e-12, np.maximum(samples - 2, 1)
    size = np.sqrt((freedom - 0.5) * np.log1p(squares / freedom))
    excess = np.maximum(np.sign(t) * size * skew / 2, 1e-4)
    return np.asarray(np.sqrt(squares / (2 * (excess - np.log1p(excess)))) * excess / size)


def skewness(columns: Array) -> Array:
    """Of columns whose mean is 0."""
    squares = columns * columns
    return np.asarray((squares * columns).mean(axis=0) / (squares.mean(axis=0) + 1e-30) ** 1.5)


@lru_cache(maxsize=2)
def pairs(taxa: int) -> tuple[IntArray, IntArray]:
    """The first and the second taxon of every pair."""
    first, second = np.triu_indices(taxa, 1)
    first.flags.writeable = second.flags.writeable = False
    return first, second
