"""Logs of gamma variables, which for a small shape are finite where the variables round to 0."""

import numpy as np
from scipy import special

from cotaxa.arrays import Array


def log_gammas(shape: Array | float, size: tuple[int, int], rng: np.random.Generator) -> Array:
    """Draws of log Gamma(shape), as log Gamma(shape + 1) - Exponential / shape."""
    boosted = np.log(rng.standard_gamma(np.add(shape, 1), size))
    return np.asarray(boosted - rng.standard_exponential(size) / shape)


def log_gamma_quantiles(shape: float, z: Array) -> Array:
    """The values of log Gamma(shape) that have normal scores `z`."""
    tail = special.ndtr(-np.abs(z))
    value = np.empty(z.shape)
    value[z < 0] = special.gammaincinv(shape, tail[z < 0])
    value[z >= 0] = special.gammainccinv(shape, tail[z >= 0])
    near_zero = (special.log_ndtr(z) + special.gammaln(shape + 1)) / shape
    return np.asarray(np.where(near_zero < -40, near_zero, np.log(np.maximum(value, 1e-300))))


SCORES = np.linspace(-14, 14, 2801)
"""Normal scores at which a quantile function is tabulated, finely enough to interpolate."""


def from_tables(z: Array, tables: list[Array]) -> Array:
    """Each column of normal scores through its own quantile function, tabulated at `SCORES`."""
    position = (z.clip(SCORES[0], SCORES[-1] - 1e-9) - SCORES[0]) / (SCORES[1] - SCORES[0])
    cell = position.astype(np.intp)
    values, columns = np.array(tables), np.arange(len(tables))
    offset = position - cell
    return np.asarray(values[columns, cell] * (1 - offset) + values[columns, cell + 1] * offset)
