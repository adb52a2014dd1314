"""Models and events whose probabilities are known without the estimator."""

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy import integrate, signal, special, stats

from cotaxa import (
    MSIG,
    Dirichlet,
    DMMixture,
    GaussianCopula,
    LatentCopula,
    LogisticNormal,
)
from cotaxa.arrays import Array
from cotaxa.families.base import Model
from cotaxa.latent.scores.margins import KNOTS
from cotaxa.margins.margin import Margin


class Case(NamedTuple):
    name: str
    model: Model
    above: dict[Any, float]
    below: dict[Any, float]
    truth: float
    truth_error: float = 0.0


def dirichlet(parts: int) -> Case:
    """Given one share, the next one's part of what is left is a beta."""
    first, second = stats.beta(0.5, 14), stats.beta(2, 12)
    truth = integrate.quad(lambda y: first.pdf(y) * second.sf(0.35 / (1 - y)), 0.45, 0.65, epsabs=0)
    model = Dirichlet([0.5, 2, *[12 / (parts - 2)] * (parts - 2)])
    return Case("two high", model, {0: 0.45, 1: 0.35}, {}, truth[0])


def msig(parts: int) -> Case:
    """With shape 1/2 the parts are Levy variables, so the others sum to one of them."""
    beta = np.random.default_rng(0).lognormal(0, 1, parts)
    three = MSIG(0.5, [*beta[:2], np.sqrt(beta[2:]).sum() ** 2])
    roots, weights = np.polynomial.legendre.leggauss(100)
    a, b = (each.ravel() for each in np.meshgrid(*2 * [(1 + roots) / 2]))
    rest = 2e-4 * a
    first = 0.4999 + (2e-4 - rest) * b
    density = np.exp(three.logpdf(np.column_stack([first, 1 - first - rest, rest])))
    truth = density * 2e-4 * (2e-4 - rest) @ np.outer(weights, weights).ravel() / 4
    return Case("two near a half", MSIG(0.5, beta), {0: 0.4999, 1: 0.4999}, {}, float(truth))


def logistic_normal(parts: int, limit: float) -> Case:
    """The first part is independent of the others, so it is integrated exactly given their sum."""
    others = 0.3 * (np.eye(parts - 1) + 0.5)
    covariance = np.pad(others, (1, 0))
    covariance[0, 0] = 9
    logs = np.random.default_rng(0).multivariate_normal(np.zeros(parts - 1), others, 100_000)
    cut = (special.logit(limit) + special.logsumexp(logs, axis=1)) / 3
    chances = special.ndtr(-cut if limit > 0.5 else cut)
    event = ({0: limit}, {}) if limit > 0.5 else ({}, {0: limit})
    model = LogisticNormal(np.zeros(parts), covariance)
    return Case("one extreme", model, *event, chances.mean(), stats.sem(chances))


def orthant(parts: int, named: int, score: float) -> Case:
    """Shares too small to leave the simplex: the event is one of SciPy's multivariate normal."""
    loadings = np.random.default_rng(0).normal(0.3, 0.4, (parts - 1, 3))
    covariance = loadings @ loadings.T + np.eye(parts - 1)
    correlation = covariance / np.sqrt(np.outer(*2 * [covariance.diagonal()]))
    normal = stats.multivariate_normal(cov=correlation[:named, :named], abseps=0, maxpts=400_000)
    truth = normal.cdf(np.full(named, -score), rng=np.random.default_rng(0))
    model = GaussianCopula([Margin("beta", (2.0, 4000.0), 0.2)] * (parts - 1), correlation)
    above = dict.fromkeys(range(named), stats.beta.isf(special.ndtr(-score), 2, 4000))
    return Case(f"{named} high", model, above, {}, truth * 0.8**named)


def flat(absent: list[float], shape: float) -> Iterator[Case]:
    """Independent Beta(shape, 1) shares that sum to under 1 are Dirichlet, given who is present."""
    margins = [Margin("beta", (shape, 1.0), each) for each in (0, 0, *absent)]
    model = GaussianCopula(margins, np.eye(len(margins)))
    chances = np.ones(1)
    for each in absent:
        chances = np.convolve(chances, [each, 1 - each])
    present = np.arange(len(chances)) + 2
    chances *= special.gamma(shape + 1) ** present / special.gamma(shape * present + 1)
    chances /= chances.sum()
    others = shape * (present - 1) + 1

    def density(y: float) -> float:
        second = stats.beta.sf(0.495 / (1 - y), shape, others - shape)
        return float(chances @ (stats.beta.pdf(y, shape, others) * second))

    both = integrate.quad(density, 0.495, 0.505, epsabs=0)[0]
    yield Case("two near a half", model, {0: 0.495, 1: 0.495}, {}, both)
    truth = chances @ stats.beta.cdf(1e-9, 1, shape * present)
    yield Case("tiny remainder", model, {}, {len(margins): 1e-9}, truth)


def one_factor(margins: list[Margin], limits: list[float], rests: list[float]) -> Iterator[Case]:
    """Given the factor the parts are independent, and their sum's distribution is a convolution.

    The events are the first part above each of `limits`, and the remainder above each of `rests`.
    """
    loadings = np.random.default_rng(0).uniform(-0.3, 0.7, len(margins))
    correlation = np.outer(loadings, loadings)
    np.fill_diagonal(correlation, 1)
    model, factor = GaussianCopula(margins, correlation), np.linspace(-8, 8, 49)[:, None]
    weights = special.softmax(-(factor[:, 0] ** 2) / 2)

    def masses(place: int, edges: Array) -> Array:
        margin, loading = margins[place], loadings[place]
        present = Margin(margin.family, margin.parameters)
        below, above = present.cdf(edges), present.sf(edges)
        z = np.where(below < 0.5, special.ndtri(below), -special.ndtri(above))
        beyond = special.ndtr((loading * factor - z) / np.sqrt(1 - loading**2))
        return np.asarray(beyond * (1 - margin.zero_probability))

    def sum_below(first: int, top: float, cells: int = 4000) -> Array:
        """The cdf of the sum of the parts from `first` on, at even steps from 0 to `top`."""
        # Each share is split between its two grid points, which keeps its mean.
        fine = (np.arange(8 * (cells + 1)) + 0.5) * top / cells / 8
        damping = np.exp(-10 * np.arange(cells + 1) / cells)  # keeps the digits of the lower tail
        total = np.ones((len(factor), 1))
        for place in range(first, len(margins)):
            beyond = masses(place, fine).reshape(len(factor), -1, 8).mean(axis=2)
            each = -np.diff(beyond, prepend=1) * damping
            total = signal.fftconvolve(total, each, axes=1)[:, : cells + 1]
        total = total.clip(0) / damping
        return np.asarray(total.cumsum(axis=1) - total / 2)

    mass = weights @ sum_below(0, 1, 2000)[:, -1]
    for limit in limits:
        cdf = sum_below(1, 1 - limit, 1000)
        shares = np.diff(masses(0, np.linspace(1, limit, 1001)))
        truth = weights @ (shares * (cdf[:, 1:] + cdf[:, :-1]) / 2).sum(axis=1) / mass
        yield Case("one high", model, {0: limit}, {}, truth)
    for rest in rests:
        truth = weights @ sum_below(0, 1 - rest, 1000)[:, -1] / mass
        yield Case("high remainder", model, {len(margins): rest}, {}, truth)


def in_turn(model: GaussianCopula, above: dict[int, float]) -> Case:
    """For a few parts, the first ones high: each is drawn within the room that the others leave."""
    root, size = np.linalg.cholesky(model.correlation), len(model.margins)
    uniforms = stats.qmc.Sobol(size, rng=0).random(2**15)

    def mass(floors: list[float]) -> float:
        total = 0.0
        for present in product(*[[True] if floor else [True, False] for floor in floors]):
            normals, room, weight = np.zeros(uniforms.shape), np.ones(len(uniforms)), 1.0
            for j, margin in enumerate(model.margins):
                weight *= abs(present[j] - margin.zero_probability)
                curve, mean = Margin(margin.family, margin.parameters), normals @ root[j]
                ends = floors[j] + 0 * room, (room - sum(floors[j + 1 :])).clip(floors[j])
                low, high = (
                    special.ndtr((special.ndtri(curve.sf(end)) + mean) / root[j, j]) for end in ends
                )
                low, high = (low, high) if present[j] else (1, 0)
                weight *= low - high
                normals[:, j] = -special.ndtri(high + uniforms[:, j] * (low - high)).clip(-9, 9)
                room = room - present[j] * curve.ppf(special.ndtr(normals @ root[j]))
            total += np.mean(weight)
        return total

    truth = mass([above.get(j, 0.0) for j in range(size)]) / mass([0.0] * size)
    return Case("two near a half", model, {model.taxa[j]: x for j, x in above.items()}, {}, truth)


def latent(parts: int, limit: float) -> Case:
    """The first taxon is independent: it and its reads are integrated given the others' sum."""
    correlation = np.pad(0.8 * np.eye(parts - 1) + 0.2, (1, 0))
    correlation[0, 0] = 1
    curves = np.vstack([1.2 * KNOTS + np.log(parts / 30), *[0.5 * KNOTS] * (parts - 1)])
    rng = np.random.default_rng(0)
    # The others' common factor is integrated too.
    factor, own = np.linspace(-7, 7, 141), rng.standard_normal((2000, parts - 1))
    if parts == 3:
        grid = np.linspace(-7, 7, 71)
        own = np.array(list(product(grid, grid)))
    weights = special.softmax(-(own**2).sum(axis=1) / 2 * (parts == 3))
    logs = np.array(
        [
            special.logsumexp(0.5 * (0.2**0.5 * f + 0.8**0.5 * own).clip(-4, 4), axis=1)
            for f in factor
        ]
    )
    z, grid = np.linspace(-7, 7, 1401), np.linspace(logs.min(), logs.max(), 400)
    shares = special.expit(np.interp(z, KNOTS, curves[0]) - grid[:, None])
    given = stats.binom.sf(int(limit * 200), 200, shares) @ special.softmax(-(z**2) / 2)
    chances = special.softmax(-(factor**2) / 2) @ np.exp(np.interp(logs, grid, np.log(given)))
    model = LatentCopula(curves, correlation, 200)
    return Case(
        "one high", model, {0: limit}, {}, chances @ weights, stats.sem(chances) * (parts > 3)
    )


def mixture(parts: int) -> Case:
    """Two counts of a Dirichlet-multinomial are beta-binomial, one given the other."""
    weights, depths = [0.999, 0.001], [40, 300, 2000]
    shapes = [(1.0, 30.0, 20.0), (2.0, 9.0, 14.0)]
    truth = 0.0
    for (weight, (a, b, c)), n in product(zip(weights, shapes, strict=True), depths):
        k = np.arange(n // 2 + 1, n + 1)
        second = np.where(k < n, stats.betabinom.pmf(0, n - k, b, c), 1)
        truth += weight / len(depths) * stats.betabinom.pmf(k, n, a, b + c) @ second
    alpha = [[a, b, *[c / (parts - 2)] * (parts - 2)] for a, b, c in shapes]
    return Case(
        "one high, one absent", DMMixture(weights, alpha, (), depths), {0: 0.5}, {1: 0}, truth
    )
