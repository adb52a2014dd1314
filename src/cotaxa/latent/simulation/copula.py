"""The latent model as a distribution to draw from: margins, means, correlation and subjects."""

from typing import NamedTuple

import numpy as np
from scipy.special import log_expit, ndtri

from cotaxa.arrays import Array, IntArray
from cotaxa.latent.scores.margins import KNOTS
from cotaxa.latent.simulation.closure import Parameters, before_closure, true_shares
from cotaxa.latent.simulation.clusters import find_clusters
from cotaxa.latent.simulation.correlation import fit_covariance, nearest_root
from cotaxa.latent.simulation.means import (
    Terms,
    fit_effects,
    hermite_coefficients,
    means_of,
    normal_scores,
)
from cotaxa.latent.simulation.mehler import invert_mehler
from cotaxa.latent.whitening import indicators
from cotaxa.matrices import clip_eigenvalues

ABSENT = -100.0
"""The log abundance of a taxon that was never seen: too low for any depth to find it."""


class CopulaFit(NamedTuple):
    """Where there is a row for each taxon and one more, the last is for the depth."""

    curves: Array
    """Each taxon's log abundance at `KNOTS`."""
    correlation: Array
    gradients: int
    clusters: IntArray
    """Each sample's hidden cluster."""
    effects: Array
    """Of a constant, the regressors, and each cluster but the first."""
    normal_scores: Array
    persistence: Array
    """The share of each independent normal's variance that lies between subjects."""


class Hidden(NamedTuple):
    """How many gradients and clusters to fit. None is as many as the data show."""

    gradients: int | None = None
    clusters: int | None = None
    fewest_gradients: int = 0


def fit_copula(
    counts: IntArray,
    regressors: Array,
    subjects: IntArray,
    rng: np.random.Generator,
    hidden: Hidden,
) -> CopulaFit:
    (n, taxa), seen = counts.shape, np.flatnonzero(counts.any(axis=0))
    shares, depths = true_shares(counts[:, seen]), counts.sum(axis=1)
    labels = find_clusters(Terms.of(regressors).residuals(shares.scores), hidden.clusters, rng)
    design = np.column_stack([regressors, labels[:, None] == np.arange(1, labels.max() + 1)])
    terms = Terms.of(design)
    _, which, ties = np.unique(depths, return_inverse=True, return_counts=True)
    depth_scores = ndtri((ties.cumsum() - ties / 2) / n)[which]
    scores = np.column_stack([shares.scores, depth_scores - depth_scores.mean()])
    responses = np.vstack([shares.responses, KNOTS])
    effects = fit_effects(responses, scores, terms)
    mean, *series = hermite_coefficients(responses, means_of(effects, terms.rows), terms.weights, 6)
    residuals = scores - mean.T[terms.kinds]
    residuals -= residuals.mean(axis=0)

    covariance, gradients = fit_covariance(
        residuals[:, :-1], hidden.gradients, hidden.fewest_gradients
    )
    products = [(each[:-1] * terms.weights) @ each[:-1].T for each in series]
    root = nearest_root(invert_mehler(covariance, products), shares.reliability, 3)
    start = Parameters(log_expit(shares.log_odds), root, effects[:-1])
    found = before_closure(start, shares, terms, depths, rng)

    curves, correlation = np.full((taxa, len(KNOTS)), ABSENT), np.eye(taxa + 1)
    curves[seen], correlation[np.ix_(seen, seen)] = found.curves, found.root @ found.root.T
    rows = np.append(seen, taxa)
    all_effects, shared = np.zeros((taxa + 1, design.shape[1])), np.zeros(taxa + 1)
    all_effects[rows] = np.vstack([found.effects, effects[-1]])
    if np.bincount(subjects).max() > 1:
        products = [covariance_of_repeats(each.T[terms.kinds], subjects) for each in series]
        shared[rows] = invert_mehler(covariance_of_repeats(residuals, subjects), products)
    return CopulaFit(
        curves,
        correlation[:-1, :-1].clip(-1, 1),
        gradients,
        labels,
        np.column_stack([-all_effects @ design.mean(axis=0), all_effects]),
        normal_scores(means_of(all_effects, terms.rows), terms.weights),
        _persistence(shared.clip(0, 1), correlation),
    )


def covariance_of_repeats(centred: Array, subjects: IntArray) -> Array:
    """For each column, the covariance of two samples of one subject. Some subject has two."""
    members = indicators(subjects)
    sizes = np.bincount(subjects)
    products = (members @ centred) ** 2 - members @ centred**2
    return np.asarray((1 / np.maximum(sizes - 1, 1)) @ products / sizes[sizes > 1].sum())


def _persistence(shared: Array, correlation: Array) -> Array:
    """The shares for the independent normals that give the correlated ones their `shared`."""
    persistence = shared
    if shared.any():
        mixing = clip_eigenvalues(correlation, power=0.5) ** 2
        for _ in range(10):
            persistence = (persistence + shared - mixing @ persistence).clip(0, 1)
    return persistence
