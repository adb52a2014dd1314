"""How clustered samples are: the statistic of both the test of fit and the test of types."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from cotaxa.arrays import Array, BoolArray, IntArray
from cotaxa.compiled import compiled

MOST_AXES = 8
MOST_GROUPS = 5
SAMPLES_PER_AXIS = 8
_GRAPH_NEIGHBOURS = 8
_STARTS = 3
_MOST_KMEANS_STEPS = 15
_MOST_WILKS_STEPS = 6


class Ordination(NamedTuple):
    coordinates: Array
    """`(n, axes)`, the leading axis first."""
    explained: Array
    """Each axis's share of the variance."""


def ordinate(scores: Array, axes: int) -> Ordination:
    """Principal components of `(n, D)` scores."""
    centred, taxa = scores - scores.mean(axis=0), scores.shape[1]
    scatter, leading = centred.T @ centred, (max(taxa - axes, 0), taxa - 1)
    variances, loadings = eigh(scatter, subset_by_index=leading, check_finite=False)
    return Ordination(centred @ loadings[:, ::-1], variances[::-1] / max(scatter.trace(), 1e-12))


def axes_for(scores: Array) -> int:
    """How many principal components a table of this size can support."""
    return max(1, min(len(scores) // SAMPLES_PER_AXIS, MOST_AXES, scores.shape[1] - 1))


def spectral_axes(scores: Array) -> Array:
    """`(n, axes)`: the Laplacian eigenmap of the graph that joins samples of like profile.

    The first axis follows a gradient however it curves, or crosses the widest gap between groups.
    """
    n, profiles = len(scores), (scores - scores.mean(axis=1, keepdims=True)).astype(np.float32)
    profiles /= np.linalg.norm(profiles, axis=1, keepdims=True) + 1e-12
    near = nearest(-profiles @ profiles.T, min(_GRAPH_NEIGHBOURS, n // 4)).astype(np.float32)
    links = near + near.T
    links += links.mean() / 100  # so that the graph is in one piece
    scale = links.sum(axis=1, keepdims=True) ** -0.5
    leading = n - MOST_GROUPS, n - 2
    values, vectors = eigh(links * scale * scale.T, subset_by_index=leading, check_finite=False)
    return np.asarray((vectors * scale / (1 - values) ** 0.25)[:, ::-1], float)


def nearest(distances: Array, count: int) -> BoolArray:
    """Which `count` columns are nearest to each row, with any ties. The diagonal is overwritten."""
    np.fill_diagonal(distances, np.inf)
    return np.asarray(distances <= np.partition(distances, count - 1)[:, count - 1, None])


def clustering_indices(scores: Array, rng: np.random.Generator) -> Array:
    """`cut_indices` of the leading principal components."""
    return cut_indices(ordinate(scores, axes_for(scores)).coordinates, rng)


def cut_indices(coordinates: Array, rng: np.random.Generator) -> Array:
    """Two indices for each cut of `(n, axes)` uncorrelated coordinates into 2, 3, ... groups.

    The cut lowers Wilks' lambda, det W / det T, for the scatter W within groups and T in all.
    Unlike the inertia of k-means, that sees a gap across a longer axis of continuous variation.
    The indices are -log lambda, and the deepest valley between the groups.
    """
    n, axes = coordinates.shape
    points = np.ascontiguousarray(coordinates.T)
    white = points / (np.linalg.norm(points, axis=1, keepdims=True) + 1e-12)
    indices = []
    for k in range(2, min(MOST_GROUPS, axes + 1) + 1):
        leading, centres = points[: k - 1], np.empty((axes, k))
        starts = np.ascontiguousarray(leading[:, rng.integers(n, size=(_STARTS, k))].swapaxes(0, 1))
        labels = np.zeros((_STARTS, n), np.int64)
        best = labels[np.argmin([*map(_kmeans, [leading] * _STARTS, starts, labels)])]
        moved = white.copy()
        wilks = _lower_wilks(moved, centres, best)
        indices.append((wilks, _deepest_valley(moved, centres, best)))
    return np.array(indices)


# A test cuts hundreds of small tables. With SciPy's k-means, that took longer than the refits.
# In these loops, points and centres are columns.


@compiled
def _kmeans(points: Array, centres: Array, labels: IntArray) -> float:
    """Move `centres` and `labels` by Lloyd's steps, and return the inertia."""
    last = inertia = np.inf
    for _ in range(_MOST_KMEANS_STEPS):
        last, inertia = inertia, _assign(points, centres, labels)
        if inertia > 0.999 * last:
            break
        _centre(points, centres, labels)
    return inertia


@compiled
def _lower_wilks(points: Array, centres: Array, labels: IntArray) -> float:
    """K-means in the metric of W, in which `points` and `centres` are left. Returns -log lambda.

    The points come with T = I. Gram-Schmidt on the residuals makes W = I, and finds det W.
    """
    (axes, n), log_det, residuals = points.shape, 0.0, np.empty(points.shape)
    for _ in range(_MOST_WILKS_STEPS):
        _centre(points, centres, labels)
        for a in range(axes):
            for i in range(n):
                residuals[a, i] = points[a, i] - centres[a, labels[i]]
            for b in range(a + 1):
                product = 0.0
                for i in range(n):
                    product += residuals[a, i] * residuals[b, i]
                if b == a:  # taking away this much of itself leaves it with length 1
                    log_det += np.log(product + 1e-9)
                    product = 1 - (product + 1e-9) ** -0.5
                for i in range(n):
                    residuals[a, i] -= product * residuals[b, i]
                    points[a, i] -= product * points[b, i]
        _centre(points, centres, labels)
        if _assign(points, centres, labels) > axes * (1 - 1e-5):
            break
    return -log_det


@compiled
def _deepest_valley(points: Array, centres: Array, labels: IntArray) -> float:
    """By how many standard deviations samples are fewer midway between two neighbouring centres
    than at the sparser of the two, in windows of equal width along the line that joins them.

    Neighbours are those that the centres' minimum spanning tree joins, by Prim's algorithm.
    """
    k, deepest = centres.shape[1], -np.inf
    joined = np.zeros(k, np.int64)
    joined[0] = 1
    for _ in range(k - 1):
        g, h, length = k, k, np.inf  # with a literal, `_distance` would compile twice
        for inside in range(k):
            for outside in range(k):
                distance = _distance(centres, inside, centres, outside)
                if joined[inside] > joined[outside] and distance < length:
                    g, h, length = inside, outside, distance
        joined[h], counts = 1, np.zeros(3, np.int64)
        for i in range(len(labels)):
            if labels[i] == g or labels[i] == h:
                gap = _distance(points, i, centres, g) - _distance(points, i, centres, h)
                window = gap / (length + 1e-300) + 1.5
                if 0 <= window < 3:
                    counts[int(window)] += 1
        sparser = min(counts[0], counts[2])
        deepest = max(deepest, (sparser - counts[1]) / np.sqrt(sparser + counts[1] + 1))
    return deepest


@compiled
def _assign(points: Array, centres: Array, labels: IntArray) -> float:
    inertia = 0.0
    for i in range(len(labels)):
        least = np.inf
        for g in range(centres.shape[1]):
            distance = _distance(points, i, centres, g)
            if distance < least:
                least, labels[i] = distance, g
        inertia += least
    return inertia


@compiled
def _centre(points: Array, centres: Array, labels: IntArray) -> None:
    for g in range(centres.shape[1]):
        for a in range(len(points)):
            total, count = 0.0, 0
            for i in range(len(labels)):
                total += points[a, i] * (labels[i] == g)
                count += labels[i] == g
            centres[a, g] = total / max(count, 1)


@compiled
def _distance(first: Array, i: int, second: Array, j: int) -> float:
    """The squared distance between two columns."""
    total = 0.0
    for a in range(len(first)):
        total += (first[a, i] - second[a, j]) ** 2
    return total
