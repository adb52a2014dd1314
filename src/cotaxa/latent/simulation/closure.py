"""Latent abundances whose closure has the margins and the dependence that the counts show."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtri

from cotaxa.arrays import Array, IntArray
from cotaxa.latent.scores.margins import KNOTS, deconvolve
from cotaxa.latent.simulation.correlation import nearest_root
from cotaxa.latent.simulation.means import STRETCH, Terms, along, means_of, normal_scores

_ROUNDS = 4
_CURVE_STEP = 0.8
_CORRELATION_STEP = 0.64
"""It moves the margins that the curves are trying to match, so those take two steps to its one."""
_LARGEST_MOVE = 0.5
_LEVELS = 200
_FAR = 2.88
"""No score is taken to be further out."""


class Shares(NamedTuple):
    log_odds: Array
    """`(D, KNOTS)`: the quantiles of each taxon's true log odds."""
    scores: Array
    """`(n, D)`: the expected normal score of those odds, given the counts, standardised."""
    responses: Array
    """`(D, KNOTS)`: the mean of `scores` over sequencing, at each of those quantiles."""
    reliability: Array
    """The correlation of each taxon's `scores` with the true ones."""


def true_shares(counts: IntArray) -> Shares:
    """Each taxon against the rest of its sample. Every taxon must occur."""
    parts, reads = [], counts.astype(np.float64)
    for margins in deconvolve(reads, reads.sum(axis=1, keepdims=True) - reads):
        evidence, binned, _, slope = margins.posterior()
        scores, log_odds = (
            margins.bins.in_cells(binned, slope).clip(-_FAR, _FAR),
            margins.quantiles(),
        )
        centre, spread = (
            scores.mean(axis=1, keepdims=True),
            scores.std(axis=1, keepdims=True) + 1e-4,
        )
        scores, binned = (scores - centre) / spread, (binned.clip(-_FAR, _FAR) - centre) / spread
        curves = zip(log_odds, margins.grid, margins.response(binned, evidence), strict=True)
        responses = np.array([np.interp(*each) for each in curves])
        parts.append((log_odds, scores, responses, np.minimum(spread[:, 0], 1) + 0.02))
    log_odds, scores, *others = (np.concatenate(each) for each in zip(*parts, strict=True))
    return Shares(log_odds, scores.T, *others)


class Parameters(NamedTuple):
    curves: Array
    """Each taxon's log abundance at `KNOTS`."""
    root: Array
    """Times its transpose, the correlation of the residuals."""
    effects: Array
    """Taxa by terms."""


def before_closure(
    start: Parameters, shares: Shares, terms: Terms, depths: IntArray, rng: np.random.Generator
) -> Parameters:
    """Move the parameters until closed draws have the margins, effects and correlation wanted.

    Shares drawn from the copula do not quite sum to 1, and dividing by the sum changes them. Each
    round closes one fixed set of draws, and moves the parameters against the change. Log odds too
    far out for the `depths` all give the same counts, and are not told apart.
    """
    (n, taxa), (curves, root, effects) = shares.scores.shape, start
    visible = np.log(5 * np.quantile(depths, 0.9))
    every = -(-max(1000, 2**14 // taxa, min(2 * n, 2**22 // taxa)) // _LEVELS)
    draws, levels = every * _LEVELS, np.s_[:, every // 2 :: every]
    rows = np.sort(terms.kinds)[(2 * np.arange(draws) + 1) * n // (2 * draws)]
    design = terms.rows[rows] - terms.rows[rows].mean(axis=0)
    regress = np.linalg.pinv(design).T
    normals = rng.standard_normal((taxa, draws))
    normals -= normals @ regress @ design.T  # or chance would pass for effects
    wanted_slopes = terms.slopes(shares.scores).T
    # A taxon that holds nearly every read also gains log odds as the others lose them.
    damping = _CURVE_STEP * (1 - expit(shares.log_odds) / 2)

    def residual_covariance(responses: Array) -> Array:
        fitted, single = responses @ regress, responses.astype(np.float32)
        single -= single.mean(axis=1, keepdims=True)
        total = single @ single.T / (draws - 1)
        return np.asarray(total - fitted @ (design.T @ design / draws) @ fitted.T)

    for done in range(_ROUNDS):
        z = root @ normals
        if effects.size:
            means = means_of(effects, terms.rows)
            z = along(normal_scores(means, terms.weights), (means[:, rows] + z) / STRETCH)
        if not done:
            wanted = residual_covariance(along(shares.responses, z))
        # The wanted quantiles are read at the draws' own, so that most of their noise cancels.
        ordered = np.sort(z, axis=1)
        quantiles = along(shares.log_odds, ordered[levels]).clip(-visible, visible)
        for _ in range(2):
            logs = along(curves, z)
            amounts = np.exp(logs)
            closed = logs - np.log(np.maximum(amounts.sum(axis=0) - amounts, 1e-15))
            gaps = quantiles - np.sort(closed, axis=1)[levels].clip(-visible, visible)
            gaps = gaps.clip(-_LARGEST_MOVE, _LARGEST_MOVE)
            curves = _rising(curves + damping * (gaps @ _smoother()))

        responses = np.empty_like(z)
        order = closed.argsort(axis=1) + draws * np.arange(taxa)[:, None]
        responses.ravel()[order.ravel()] = along(shares.responses, ordered).ravel()
        effects = effects + _CURVE_STEP * (wanted_slopes - responses @ regress)
        moved = root @ root.T + _CORRELATION_STEP * (wanted - residual_covariance(responses))
        root = nearest_root(moved, shares.reliability, 1)
    return Parameters(curves, root, effects)


def _rising(curves: Array) -> Array:
    """The nearest curves that never fall. Each keeps its mean, so that the rounds do not drift."""
    from scipy.optimize import isotonic_regression  # slow to import

    # Set far enough apart, all curves are one rising sequence, and one call does for them all.
    steps = (np.ptp(curves) + 1) * np.arange(len(curves))[:, None]
    weights = np.tile(np.exp(-(KNOTS**2) / 2) + 0.01, len(curves))
    joined = isotonic_regression((curves + steps).ravel(), weights=weights).x
    return np.asarray(joined.reshape(curves.shape) - steps)


@cache
def _smoother() -> Array:
    """`(_LEVELS, KNOTS)`: from values at evenly spaced quantiles to a smooth curve at the knots."""
    levels = ndtri((np.arange(_LEVELS) + 0.5) / _LEVELS)
    design = along(np.eye(len(KNOTS)), np.tile(levels, (len(KNOTS), 1)))
    second, first = (np.diff(np.eye(len(KNOTS)), order) for order in (2, 1))
    penalty = 30 * second @ second.T + first @ first.T
    return np.asarray(np.linalg.solve(design @ design.T + penalty, design).T, dtype=float)
