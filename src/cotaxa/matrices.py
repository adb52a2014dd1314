"""Symmetric matrices: their powers, and the repair of one that is short of positive definite."""

import numpy as np
from scipy.linalg import lapack

from cotaxa.arrays import Array


def clip_eigenvalues(matrix: Array, floor: float = 0.0, *, power: float = 1.0) -> Array:
    """V max(L, floor)^power V', for a symmetric `matrix` = V L V', or for each of a stack.

    With a power of 1 this is the nearest matrix, in the Frobenius norm, that has no eigenvalue
    below `floor`. A power of 0.5 gives its square root, and -1 its inverse.

    >>> clip_eigenvalues(np.array([[1.0, 2.0], [2.0, 1.0]])).round(9)
    array([[1.5, 1.5],
           [1.5, 1.5]])
    """
    values, vectors = np.linalg.eigh(matrix)
    scaled = vectors * np.maximum(values, floor)[..., None, :] ** power
    return np.asarray(scaled @ vectors.swapaxes(-1, -2))


def inverse_from(root: Array) -> Array:
    """The inverse of the matrix whose lower Cholesky factor is `root`."""
    lower = lapack.dpotri(root, lower=True)[0]
    return np.asarray(np.where(np.tri(len(root), dtype=bool), lower, lower.T))
