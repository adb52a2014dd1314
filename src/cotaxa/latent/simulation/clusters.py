"""Hidden clusters: a normal mixture for the leading gradients, which pooling makes lumpy."""

import numpy as np
from scipy.special import entr

from cotaxa.arrays import Array, IntArray

MOST_CLUSTERS = 12
SAMPLES_PER_CLUSTER = 20
SMALLEST_CLUSTER = 5
"""A smaller one would describe single samples."""
MOST_AXES = 12
_STEPS = 12


def find_clusters(residuals: Array, count: int | None, rng: np.random.Generator) -> IntArray:
    """Each sample's cluster, drawn from its posterior. ICL chooses a `count` that is not given.

    The mixture has one covariance matrix, and is fitted to the principal components that exceed
    Marchenko and Pastur's limit for noise. It grows by splitting one cluster at a time.
    """
    n, taxa = residuals.shape
    most = min(MOST_CLUSTERS if count is None else count, n // SAMPLES_PER_CLUSTER)
    if most < 2:
        return np.zeros(n, np.int64)
    variances, axes = np.linalg.eigh(residuals.T @ residuals / n)
    above = (variances > variances.mean() * (1 + np.sqrt(taxa / n)) ** 2).sum()
    places = residuals @ axes[:, -np.clip(above, 1, MOST_AXES) :]

    best, least = _fit(places, np.ones((n, 1)))
    members, worse = best, 0
    while members.shape[1] < most and worse < 3:
        members, criterion = _fit(places, _split(places, members))
        worse += criterion >= least and count is None
        if (criterion < least or count is not None) and members.sum(
            axis=0
        ).min() >= SMALLEST_CLUSTER:
            best, least, worse = members, criterion, 0
    labels = (best.cumsum(axis=1)[:, :-1] < rng.random((n, 1))).sum(axis=1)
    return np.unique(labels, return_inverse=True)[1]


def _split(places: Array, members: Array) -> Array:
    """Cut the cluster with the most scatter along one axis in two, across that axis."""
    centred = places - (members.T @ places / (members.sum(axis=0)[:, None] + 1e-9))[:, None]
    scatter, axes = np.linalg.eigh((centred * members.T[..., None]).mT @ centred)
    widest = scatter[:, -1].argmax()
    moved = members[:, widest] * (centred[widest] @ axes[widest, :, -1] > 0)
    split = np.column_stack([members, moved])
    split[:, widest] -= moved
    return split


def _fit(places: Array, members: Array) -> tuple[Array, float]:
    """Memberships after some steps of EM, and ICL: BIC plus twice their entropy.

    BIC alone would cut a skewed population into pieces that overlap.
    """
    n, size = places.shape
    total = places.T @ places + 1e-3 * np.eye(size) * ((places**2).sum() / size + 1e-9)
    for _ in range(_STEPS if members.shape[1] > 1 else 1):
        sizes = members.sum(axis=0) + 1e-9
        means = members.T @ places / sizes[:, None]
        precision = np.linalg.inv((total - (means.T * sizes) @ means) / n)
        slopes = means @ precision
        logs = places @ slopes.T + np.log(sizes / n) - (slopes * means).sum(axis=1) / 2
        top = logs.max(axis=1, keepdims=True)
        members = np.exp(logs - top)
        evidence = members.sum(axis=1, keepdims=True)
        members /= evidence
    deviance = (precision * total).sum() - n * np.linalg.slogdet(precision)[1]
    deviance -= 2 * (np.log(evidence) + top).sum()
    deviance += 2 * entr(members).sum()
    return members, float(deviance + np.log(n) * members.shape[1] * (size + 1))
