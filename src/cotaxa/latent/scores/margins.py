"""Each taxon's distribution of true abundances, recovered from counts blurred by sequencing.

A count is set against a number of reference reads: given their sum it is binomial, and its odds
are the taxon's abundance relative to the reference. The log odds have a density on a grid, whose
logarithm is a smooth random curve a priori. The posterior mode follows several humps and sharp
edges, where the data have them, but not the gaps between neighbouring samples.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri, softmax, xlog1py, xlogy

from cotaxa.arrays import Array
from cotaxa.latent.scores.bins import Bins, log_odds

Likelihood: TypeAlias = NDArray[np.float32]

KNOTS = np.linspace(-4, 4, 65)
"""The normal scores at which a quantile function is kept."""
GRID = 48
TERMS = 20
MAX_STEPS = 40
_GAIN = 0.1
"""A taxon is fitted once a Newton step promises less log posterior than this."""
_CELLS_AT_ONCE = 2**16
_TAXA_AT_ONCE = 128


class Posterior(NamedTuple):
    """Of the normal score, given the counts. Each is taxa by bins."""

    evidence: Array
    mean: Array
    variance: Array
    slope: Array
    """Of the mean, in the log odds."""


class GridMargins(NamedTuple):
    """The fitted distributions of a few taxa."""

    grid: Array
    """`(taxa, GRID)` log odds. An end that lies far from its neighbour stands for absence."""
    spacing: Array
    mass: Array
    bins: Bins
    likelihood: Likelihood
    """`(taxa, bins, GRID)`: the chance of each count at each point, up to a factor."""

    def integrate(self, weights: Array) -> Array:
        """The likelihood summed against `weights`, which are taxa by grid by anything."""
        return (self.likelihood @ weights.astype(np.float32)).astype(np.float64)

    def posterior(self) -> Posterior:
        below = np.pad(self.mass.cumsum(axis=1), ((0, 0), (1, 0)))
        edges = ndtri(np.clip(below, 1e-15, 1 - 1e-15))
        density = np.exp(-0.5 * edges**2) / np.sqrt(2 * np.pi)
        # The integrals of 1, z and z^2 - 1 over each point's normal scores.
        weights = np.stack([self.mass, -np.diff(density), -np.diff(edges * density)], axis=2)
        # The same margins, one step of the grid higher and lower, give the slope.
        up, down = weights[:, :, :2].copy(), weights[:, :, :2].copy()
        up[:, 2:], down[:, 1:-1] = weights[:, 1:-1, :2], weights[:, 2:, :2]
        up[:, 1] = down[:, -1] = 0
        up[:, -1] += weights[:, -1, :2]
        down[:, 0] += weights[:, 1, :2]
        sums = np.moveaxis(self.integrate(np.concatenate([weights, up, down], axis=2)), 2, 0)
        mean, rise = sums[1] / sums[0], sums[6] / sums[5] - sums[4] / sums[3]
        variance = sums[2] / sums[0] + 1 - mean**2
        return Posterior(sums[0], mean, variance, rise / (2 * self.spacing[:, None]))

    def response(self, values: Array, evidence: Array) -> Array:
        """At each point, the mean over sequencing of `values`, which are taxa by bins."""
        weights = (self.bins.sizes / evidence)[:, None]
        ratios = np.stack([np.ones_like(values), values], axis=1) * weights
        totals = ratios.astype(np.float32) @ self.likelihood
        return np.asarray(totals[:, 1] / totals[:, 0], dtype=np.float64)

    def quantiles(self) -> Array:
        """`(taxa, KNOTS)` log odds. Each point of the grid stands for the interval around it."""
        sides, taxa = np.array([-0.5, 0.5]), len(self.grid)
        middles = np.cumsum(self.mass, axis=1) - self.mass / 2
        edges = (self.grid[..., None] + self.spacing[:, None, None] * sides).reshape(taxa, -1)
        below = (middles[..., None] + self.mass[..., None] * sides).reshape(taxa, -1)
        return np.array([np.interp(ndtr(KNOTS), *each) for each in zip(below, edges, strict=True)])

    def shifted(self, weights: Array, shifts: Array) -> Array:
        """Taxa by grid by `shifts`: `weights`, moved up the log odds. Absence stays in place."""
        steps = (shifts / self.spacing[:, None])[:, None, :]
        source = np.clip(np.arange(GRID)[:, None] - steps, 1, GRID - 1)
        below = np.minimum(source.astype(np.int64), GRID - 2)
        rows = np.arange(len(weights))[:, None, None]
        part = source - below
        moved: Array = (1 - part) * weights[rows, below] + part * weights[rows, below + 1]
        # What leaves the foot of the grid cannot be told from absence.
        moved[:, 0] = weights.sum(axis=1)[:, None] - moved[:, 1:].sum(axis=1)
        return moved


def deconvolve(reads: Array, reference: Array, tolerance: float = 0) -> Iterator[GridMargins]:
    """The margins of `reads`, a few taxa at a time. `reference` broadcasts against them.

    A fit may stop short of its mode by `tolerance` in log posterior for each sample.
    """
    least_gain = max(_GAIN, tolerance * len(reads))
    width = np.clip(_CELLS_AT_ONCE // len(reads), 1, _TAXA_AT_ONCE)
    reference = np.broadcast_to(reference, reads.shape)
    for start in range(0, reads.shape[1], width):
        mine, others = (
            np.ascontiguousarray(each[:, start : start + width].T, dtype=float)
            for each in (reads, reference)
        )
        odds = log_odds(mine, others)
        grid, spacing = _grid(mine, others, odds)
        bins = Bins.of(mine, others, odds, grid[:, 1] - spacing, spacing)
        likelihood = _likelihood(bins.reads, bins.reference, grid, spacing)
        mass = _posterior_mode(likelihood, bins.sizes.astype(np.float32)[..., None], least_gain)
        yield GridMargins(grid, spacing, mass, bins, likelihood)


def _grid(reads: Array, reference: Array, odds: Array) -> tuple[Array, Array]:
    """Even steps over the log odds that the counts allow, and the size of a step.

    If a taxon is ever zero, its first point is moved so low that it stands for true absence.
    The last point does the same for the absence of the reference.
    """
    sides = reads, reference
    mine, others = (2.5 / np.sqrt(np.maximum(side, 1, dtype=np.float32)) for side in sides)
    # A zero is no evidence of a high share, however shallow its sample.
    low = np.where(reference > 0, odds - mine, np.inf).min(axis=1)
    high = np.where(reads > 0, odds + others, -np.inf).max(axis=1)
    margin = 0.08 * (high - low)
    low, high = low - margin * (sides[0].min(axis=1) > 2), high + margin
    grid = np.linspace(low, high, GRID, axis=1)
    for end, side, sign in zip((0, -1), sides, (-1, 1), strict=True):
        grid[:, end] += sign * (2 + np.log(reads.shape[1])) * (side.min(axis=1) == 0)
    return grid, (high - low) / (GRID - 1)


def _likelihood(reads: Array, others: Array, grid: Array, spacing: Array) -> Likelihood:
    """The binomial likelihood, widened for counts so large that it would fall between points."""
    depths = reads + others
    peak = xlogy(reads, reads / depths) + xlog1py(others, -reads / depths)
    power = 1 / (1 + reads * others / depths * spacing[:, None] ** 2 / 8)
    factors = np.stack([reads * power, depths * power, peak * power], axis=2)
    logs = factors @ np.stack([grid, -np.logaddexp(0, grid), -np.ones_like(grid)], axis=1)
    likelihood: Likelihood = logs.astype(np.float32)
    np.maximum(likelihood, -25, out=likelihood)
    np.exp(likelihood, out=likelihood)
    return likelihood


@cache
def _basis() -> Array:
    """`(GRID, TERMS)`: times independent standard normals, a draw of the log density's prior."""
    x = np.linspace(-1, 1, GRID)
    gaps = np.abs(x[:, None] - x)
    near = np.sqrt(3) * gaps / 0.25
    covariance = (
        2.5**2 * (1 + near) * np.exp(-near)  # local detail: Matern 3/2
        + 4**2 * np.exp(-((gaps / 0.6) ** 2) / 2)  # broad humps
        + 5**2 * (np.outer(x, x) + np.outer(x**2, x**2))  # any normal density
        + 2**2 * np.diag(np.abs(x) == 1)  # an atom at either end
    )
    centring = np.eye(GRID) - 1 / GRID
    variances, shapes = np.linalg.eigh(centring @ covariance @ centring)
    basis: Array = shapes[:, -TERMS:] * np.sqrt(variances[-TERMS:])
    return basis


def _posterior_mode(likelihood: Likelihood, sizes: Likelihood, least_gain: float) -> Array:
    """`(taxa, GRID)` weights, by Newton steps that are shortened until the posterior rises."""
    taxa = len(likelihood)
    best, steps, heights = (
        _start(likelihood, sizes),
        np.zeros((taxa, TERMS)),
        np.full(taxa, -np.inf),
    )
    active = np.arange(taxa)
    for _ in range(MAX_STEPS):
        trial = best[active] + steps[active]
        height, step, gain = _newton(likelihood, sizes, trial)
        rose = height >= heights[active]
        steps[active] = np.where(rose[:, None], step, steps[active] / 3)
        best[active[rose]], heights[active[rose]] = trial[rose], height[rose]
        done = rose & (gain < least_gain)
        best[active[done]] += step[done]
        if done.all():
            break
        if done.any():
            active, likelihood, sizes = active[~done], likelihood[~done], sizes[~done]
    return _weights(best)


def _start(likelihood: Likelihood, sizes: Likelihood) -> Array:
    """Coefficients near the logs of the counts at the points, after a few steps of EM."""
    counts = np.ones((len(likelihood), GRID, 1), np.float32)
    for _ in range(3):
        counts *= likelihood.mT @ (sizes / (likelihood @ counts))
    logs = np.log(counts[..., 0] + 0.1, dtype=np.float64)
    return np.asarray(logs @ _basis() / ((_basis() ** 2).sum(axis=0) + 1))


def _weights(coefficients: Array) -> Array:
    weights: Array = softmax(coefficients @ _basis().T, axis=1) + 1e-12
    return weights


def _newton(
    likelihood: Likelihood, sizes: Likelihood, coefficients: Array
) -> tuple[Array, Array, Array]:
    """The log posterior, a step towards its mode, and the rise that the full step promises.

    With s_i the gradient of sample i, c the posterior counts at the points and B the centred
    basis, the curvature is sum s_i s_i' + B' diag(n w - c) B. Dropping the negative entries of
    that diagonal keeps it positive definite.
    """
    weights = _weights(coefficients)
    single = weights.astype(np.float32)[..., None]
    basis = _basis().astype(np.float32)
    centred = basis - single.mT @ basis
    evidence = likelihood @ single
    gradients = likelihood @ (single * centred)
    gradients *= np.sqrt(sizes) / evidence
    excess = single * (sizes.sum(axis=1, keepdims=True) - likelihood.mT @ (sizes / evidence))
    curvature = gradients.mT @ gradients + centred.mT @ (np.maximum(excess, 0) * centred)
    gradient = -(excess.mT @ centred)[:, 0] - coefficients
    step = np.linalg.solve(curvature + np.eye(TERMS), gradient[..., None])
    moved = (centred @ step.astype(np.float32))[..., 0]
    size = np.sqrt(np.vecdot(np.maximum(weights, 1e-3), moved**2))
    height = (sizes * np.log(evidence, dtype=float)).sum(axis=(1, 2)) - (coefficients**2).sum(
        axis=1
    ) / 2
    gain = (gradient * step[..., 0]).sum(axis=1) / 2
    return height, step[..., 0] / np.maximum(size / 1.5, 1)[:, None], gain
