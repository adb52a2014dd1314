"""Gower's matrix of the distances between samples, and its principal coordinates."""

from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.blas import strmm
from scipy.sparse.linalg import eigsh
from scipy.spatial.distance import cdist

from cotaxa.arrays import Array

Distance: TypeAlias = Literal["bray-curtis", "jaccard", "aitchison"]
Gower: TypeAlias = NDArray[np.float32]
"""In single precision, 20,000 samples take 1.5 GiB."""

PSEUDOCOUNT = 0.5
AXES = 3
_BLOCK = 128


def gower(values: Array, distance: Distance) -> Gower:
    """-d^2 / 2, centred in rows and columns. Its trace is the total sum of squares.

    Bray-Curtis is between shares, Jaccard between the sets of taxa that are present, and Aitchison
    between centred log-ratios, for which `values` must be reads.

    >>> gower(np.array([[9.0, 0.0], [0.0, 5.0]]), "bray-curtis").tolist()
    [[0.25, -0.25], [-0.25, 0.25]]
    """
    if distance == "jaccard":
        points, metric = values > 0, "jaccard"
    elif distance == "aitchison":
        logs = np.log(values + PSEUDOCOUNT)
        points, metric = logs - logs.mean(axis=1, keepdims=True), "euclidean"
    else:
        points, metric = values / (2 * values.sum(axis=1, keepdims=True)), "cityblock"
    points = np.ascontiguousarray(points)
    matrix = np.empty((len(points), len(points)), np.float32)
    for start in range(0, len(points), _BLOCK):
        rows = slice(start, start + _BLOCK)
        block = -(cdist(points[start:], points[rows], metric) ** 2) / 2
        matrix[start:, rows], matrix[rows, start:] = block, block.T
    means = matrix.mean(axis=1, dtype=np.float64)
    matrix -= (means - means.mean()).astype(np.float32)
    matrix -= means.astype(np.float32)[:, None]
    return matrix


def times(matrix: Gower, columns: Array) -> Array:
    """The product, without the copy in double precision that NumPy would make."""
    return np.asarray(matrix @ columns.astype(np.float32), dtype=np.float64)


def quadratic_forms(matrix: Gower, columns: Array) -> Array:
    """x' G x for each column x. One triangle of G holds it all, in half the products.

    >>> quadratic_forms(np.array([[2, 1], [1, 3]], np.float32), np.array([[1, 1], [0, -2]]))
    array([ 2., 10.])
    """
    rows = np.ascontiguousarray(columns, dtype=np.float32).T
    halves = strmm(2.0, matrix.T, rows, side=1) - rows * matrix.diagonal()
    return np.asarray(np.einsum("ij,ij->i", halves, rows, dtype=np.float64))


def principal_coordinates(matrix: Gower) -> tuple[Array, Array]:
    """Each sample's place on the leading axes, and each axis's share of the sum of squares."""
    count, total = min(AXES, len(matrix) - 1), matrix.trace(dtype=np.float64)
    if total <= 0:  # all samples are alike
        return np.zeros((len(matrix), count)), np.zeros(count)
    start = np.random.default_rng(0).standard_normal(len(matrix), np.float32)
    values, axes = eigsh(matrix, count, which="LA", v0=start, tol=1e-6)
    values, axes = values[::-1].clip(0).astype(np.float64), axes[:, ::-1].astype(np.float64)
    return axes * np.sqrt(values) * np.where((axes**3).sum(axis=0) < 0, -1, 1), values / total
