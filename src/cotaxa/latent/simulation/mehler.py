"""From the covariance of two functions of normals to the correlation of those normals."""

from collections.abc import Sequence

import numpy as np

from cotaxa.arrays import Array


def invert_mehler(covariance: Array, terms: Sequence[Array]) -> Array:
    """The correlation r of two normals at which functions of them have `covariance`.

    Mehler's series gives cov(f, g) = sum_m terms[m - 1] r^m, where a term is the product of the
    functions' coefficients in normalised Hermite polynomials. Newton's method solves it for every
    element at once.
    """
    least_slope = np.maximum(terms[0], 0.05)
    r: Array = np.clip(covariance / least_slope, -1, 1)
    for _ in range(4):
        value = slope = np.zeros_like(r)
        for term in reversed(terms):
            slope = slope * r + value + term
            value = (value + term) * r
        r = np.clip(r + (covariance - value) / np.maximum(slope, least_slope), -1, 1)
    return r
