"""Latent values t = m + e, whose mean m follows the design, while e is standard normal.

Over a whole study t is then a mixture of normals. Its normal score z is what the margins take.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial.hermite_e import hermevander
from scipy.special import factorial, ndtr, ndtri, softmax

from cotaxa.arrays import Array, IntArray
from cotaxa.compiled import compiled
from cotaxa.latent.scores.margins import KNOTS

STRETCH = 3
"""Curves over t are kept at `STRETCH * KNOTS`."""
LARGEST_MEAN = 8
_ORDERS = np.arange(6)
_FINE = np.linspace(-4, 4, 3 * (len(KNOTS) - 1) + 1)
_STEPS = 10
_RIDGE = 0.02


class Terms(NamedTuple):
    """The distinct rows of a centred design matrix."""

    rows: Array
    weights: Array
    """The share of the samples that has each."""
    kinds: IntArray
    """Each sample's row."""

    @classmethod
    def of(cls, design: Array) -> "Terms":
        rows, kinds = np.unique(design - design.mean(axis=0), axis=0, return_inverse=True)
        return cls(rows, np.bincount(kinds) / len(design), kinds)

    def slopes(self, scores: Array) -> Array:
        """Terms by columns of `scores`, by least squares."""
        return np.asarray(np.linalg.pinv(self.rows[self.kinds]) @ scores)

    def residuals(self, scores: Array) -> Array:
        return np.asarray(scores - (self.rows @ self.slopes(scores))[self.kinds])


def along(curves: Array, scores: Array) -> Array:
    """Row j of `curves`, given at `KNOTS`, interpolated at row j of `scores`."""
    # Each layout, and a read-only array, would be compiled apart.
    return _along(*(np.require(each, np.float64, ["C", "W"]) for each in (curves, scores)))


@compiled
def _along(curves: Array, scores: Array) -> Array:
    """NumPy has no interpolation by rows, and its indexing takes several times as long."""
    values, last = np.empty(scores.shape), len(KNOTS) - 1
    for j in range(len(scores)):
        for i in range(scores.shape[1]):
            place = (scores[j, i] - KNOTS[0]) / (KNOTS[1] - KNOTS[0])
            place = min(place, last) if place > 0 else 0.0
            lower = int(place)
            rise = curves[j, min(lower + 1, last)] - curves[j, lower]
            values[j, i] = curves[j, lower] + (place - lower) * rise
    return values


def means_of(effects: Array, terms: Array) -> Array:
    """Taxa by rows of `terms`."""
    return np.asarray(np.clip(effects @ terms.T, -LARGEST_MEAN, LARGEST_MEAN))


def normal_scores(means: Array, weights: Array) -> Array:
    """For each taxon, the curve from t to z, where its `means` occur with these `weights`."""
    size = len(KNOTS)
    places = (means / STRETCH - KNOTS[0]) / (KNOTS[1] - KNOTS[0])
    lower = np.floor(places)
    upper = (places - lower) * weights
    cells = (lower.astype(np.intp) + size * np.arange(len(means))[:, None]).ravel()
    mass = np.bincount(cells, (weights - upper).ravel(), size * len(means))
    mass += np.bincount(cells + 1, upper.ravel(), size * len(means))
    below = mass.reshape(-1, size) @ _kernels()[1]
    return np.maximum.accumulate(ndtri(np.clip(below, 1e-9, 1 - 1e-9)), axis=1)


def hermite_coefficients(responses: Array, means: Array, weights: Array, orders: int) -> Array:
    """Orders by taxa by `means`: those of each response to z, as a function of e."""
    scores = along(normal_scores(means, weights), np.tile(_FINE, (len(means), 1)))
    tables = along(responses, scores) @ _kernels()[0][:orders]
    return np.array([along(table, means / STRETCH) for table in tables])


def fit_effects(responses: Array, scores: Array, design: Terms) -> Array:
    """Taxa by terms: the effects at which the mean responses regress on them as `scores` do.

    This is a generalised linear model, fitted by Fisher scoring, whose link moves with the fit.
    """
    terms, weights, wanted = design.rows, design.weights, (design.rows @ design.slopes(scores)).T
    effects = np.zeros((len(responses), terms.shape[1]))
    gram = (terms.T * weights) @ terms
    ridge = _RIDGE * gram + 1e-9 * np.eye(len(gram))
    for _ in range(_STEPS if terms.size else 0):
        mean, slope = hermite_coefficients(responses, means_of(effects, terms), weights, 2)
        gap = wanted - mean
        gap = ((gap - (gap @ weights)[:, None]) * weights) @ terms
        information = np.array([(terms.T * each) @ terms for each in slope * weights]) + ridge
        step = np.linalg.solve(information, gap[..., None])[..., 0]
        effects += step / np.maximum(np.abs(step @ terms.T).max(axis=1, keepdims=True) / 1.5, 1)
    return effects


@cache
def _kernels() -> tuple[Array, Array]:
    """Quadrature weights from `_FINE` to each mean and order; and the cdf of t at each mean."""
    e = STRETCH * (_FINE[:, None] - KNOTS)
    hermite = hermevander(e, _ORDERS[-1]) / np.sqrt(factorial(_ORDERS))
    weights = np.moveaxis(hermite, 2, 0) * softmax(-(e**2) / 2, axis=0)
    return weights, ndtr(STRETCH * (KNOTS - KNOTS[:, None]))
