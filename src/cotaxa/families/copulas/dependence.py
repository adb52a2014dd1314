"""Margins joined by a copula, before any truncation: equations (25) to (27) of the paper.

A copula is written for the normal scores `z` of its uniforms. A part that is absent is
integrated out of it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from cotaxa.arrays import Array, BoolArray, IntArray
from cotaxa.margins.margin import Margins, shares

SAFETY = 1e-7
"""How far inside its constraints a fit stays, so that rounding leaves the density positive."""


class Conditional(NamedTuple):
    """One part's score given those before it, as a rising function of a standard normal."""

    score: Callable[[Array], Array]
    normal: Callable[[Array], Array]
    """The inverse of `score`."""


class Dependence(ABC):
    """A copula on k margins."""

    @classmethod
    @abstractmethod
    def fit(cls, z: Array, present: BoolArray) -> Self:
        """The second stage, (30), for scores that are 0 where a part is absent."""

    @abstractmethod
    def shifted(self, change: Array) -> Self:
        """The nearest valid copula whose correlations are higher by about the matrix `change`."""

    @abstractmethod
    def log_density(self, z: Array, present: BoolArray) -> Array:
        """The log copula density of the parts present in each row."""

    @abstractmethod
    def gradients(self, z: Array, present: BoolArray) -> tuple[Array, Array, Array]:
        """`log_density`, and its derivatives by `z` and by `vector`, for a few parts."""

    @abstractmethod
    def from_normals(self, normals: Array) -> Array:
        """Scores that follow the copula, from as many independent standard normals."""

    @abstractmethod
    def conditional(self, earlier: Array) -> Conditional:
        """The distribution of the part that follows those with the `(n, j)` scores `earlier`."""

    @abstractmethod
    def reordered(self, order: IntArray) -> Self:
        """The copula of the parts taken in this order."""

    @abstractmethod
    def cdf(self, z: Array, absent: Array) -> Array | None:
        """The chance that each part is absent or scores at most `z`, if there is a closed form."""

    @property
    @abstractmethod
    def envelope(self) -> tuple[Array, float]:
        """Its correlations and 1 if it is Gaussian; or else none, and a bound on its density."""

    @property
    @abstractmethod
    def vector(self) -> Array:
        """The free parameters."""

    @abstractmethod
    def with_vector(self, vector: Array) -> Self:
        """The same kind of copula with other parameters, which may be invalid."""

    @property
    def constraints(self) -> Array:
        """Rows `c` for which `1 + c @ vector` must not be negative."""
        return np.empty((0, len(self.vector)))


class Points(NamedTuple):
    """Values of the k modelled parts. An absent part has a score and a logit all the same."""

    scores: Array
    logits: Array
    present: BoolArray

    @property
    def shares(self) -> Array:
        return shares(self.logits) * self.present

    @property
    def inside(self) -> BoolArray:
        """Which rows leave something for the remainder."""
        return np.asarray(np.einsum("ij->i", self.shares) < 1)


def soft_threshold(sizes: Array, total: float) -> Array:
    """The nearest non-negative values with this sum: all lose one amount, or fall to 0.

    >>> soft_threshold(np.array([3.0, 0.5, 2.0]), 3.0)
    array([2., 0., 1.])
    """
    excess = (np.sort(sizes)[::-1].cumsum() - total) / np.arange(1, len(sizes) + 1)
    return np.asarray(np.maximum(sizes - excess.max(), 0))


def dimension(absent: Array) -> int:
    """How many normals one draw takes: one for each part, and one more if it may be absent."""
    return len(absent) + int(np.count_nonzero(absent))


def points(margins: Margins, dependence: Dependence, normals: Array, absent: Array) -> Points:
    """Draws from `(n, dimension(absent))` independent normals."""
    z = dependence.from_normals(normals[:, : len(absent)])
    present = np.ones(z.shape, dtype=bool)
    present[:, absent > 0] = normals[:, len(absent) :] > ndtri(absent[absent > 0])
    return Points(z, margins.from_scores(z), present)


def lattice_normals(n: int, shift: Array) -> Array:
    """Normals that fill space more evenly than random ones; so does any first part of them.

    This is Richtmyer's lattice: point i has the uniforms frac(shift + i sqrt(p)), one for each of
    the first primes p. It is in a refit's inner loop, where the Sobol points of `scipy.stats.qmc`
    take 2 to 4 times as long (`benchmarks/families.py`).
    """
    uniforms = np.arange(n)[:, None] * _steps(len(shift)) + shift
    uniforms -= np.floor(uniforms)
    return np.asarray(ndtri(np.maximum(uniforms, 1e-17)))


@lru_cache(maxsize=4)
def fixed_normals(n: int, size: int) -> Array:
    normals = lattice_normals(n, np.random.default_rng(0).random(size))
    normals.flags.writeable = False
    return normals


def _steps(size: int) -> Array:
    prime = np.ones(20 * size, dtype=bool)
    for factor in range(2, int(len(prime) ** 0.5) + 1):
        prime[factor * factor :: factor] = False
    return np.asarray(np.sqrt(np.flatnonzero(prime)[2 : size + 2]) % 1)
