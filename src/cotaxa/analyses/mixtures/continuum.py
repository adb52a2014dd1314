"""One continuous population: normal scatter about an evenly sampled gradient. Arrays are `(n, D)`.

Of all the ways to sample a gradient without a gap, an even one is the most like clusters.
"""

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.spatial.distance import cdist

from cotaxa.analyses.clustering import axes_for, nearest, ordinate, spectral_axes
from cotaxa.arrays import Array, IntArray

ARCHED = 0.75
"""In a chain, the leading axes hold this share of the variance of a quadratic in its order."""
NARROW = 0.06
"""And neighbours lie within about this share of its length."""
_NEIGHBOURS = 5
_ARCH, _WINDING = 2, 5
_FIT_ROUNDS = 5


class Continuum:
    """y_ij = f_j(t_i) + e_ij, with polynomials f and multivariate normal e.

    Only the ranks of y are seen, with the data's ties, which are mostly zeros. The fit alternates
    between the curves, the values behind the ranks (stochastic EM), and the samples' order in t.

    The curves are quadratic, unless the samples form a chain along which taxa come and go. A
    curve that winds as freely as those need could hurry from one group to the next, so it is
    sampled evenly along its length, and not in t.
    """

    def __init__(self, scores: Array, rng: np.random.Generator) -> None:
        n, axes = len(scores), ordinate(scores, axes_for(scores)).coordinates
        chain = _ranks(spectral_axes(scores)[:, 0])
        long = _is_chain(axes, chain)
        grid = _polynomials(n, _WINDING if long else _ARCH)
        places, latent = chain if long else _ranks(axes[:, 0]), scores.copy()
        for _ in range(_FIT_ROUNDS):
            curve = grid @ np.linalg.lstsq(grid[places], latent)[0]
            spread = (latent - curve[places]).std(axis=0) + 1e-9
            drawn = curve[places] + spread * rng.standard_normal(scores.shape)
            order = np.lexsort((drawn, scores), axis=0)
            np.put_along_axis(latent, order, np.sort(drawn, axis=0), axis=0)
            places = _ranks(cdist(latent / spread, curve / spread).argmin(axis=1) + places / n)
        self._curve = grid @ np.linalg.lstsq(grid[places], latent)[0]
        self._root = np.linalg.qr((latent - self._curve[places]) / np.sqrt(n), "r")
        lengths = np.linalg.norm(np.gradient(self._curve / spread, axis=0), axis=1)
        self._chances = lengths / lengths.sum() if long else None
        self._sorted = np.sort(scores, axis=0)

    def sample(self, rng: np.random.Generator) -> Array:
        """A table of the data's size, in which each taxon has the data's scores."""
        n = len(self._sorted)
        latent = rng.choice(self._curve, n, p=self._chances)
        latent += rng.standard_normal((n, len(self._root))) @ self._root
        scores: Array = np.empty_like(latent)
        np.put_along_axis(scores, latent.argsort(axis=0), self._sorted, axis=0)
        return scores


def _is_chain(axes: Array, places: IntArray) -> bool:
    """Whether the ordination's `axes` arch along `places`, in which neighbours stay close.

    Four groups in a row can arch too, but a sample's neighbours are then anywhere in its group.
    """
    n = len(places)
    arch = _polynomials(n, _ARCH)[places, _ARCH]
    fitted = axes @ np.linalg.lstsq(axes, arch)[0]
    first, second = places[np.argwhere(nearest(cdist(axes, axes), _NEIGHBOURS))].T
    reach = np.sqrt(np.mean((first - second) ** 2)) - _NEIGHBOURS / 2
    return bool(fitted @ fitted > ARCHED * (arch @ arch) and reach < NARROW * n)


def _polynomials(n: int, degree: int) -> Array:
    return np.asarray(legvander((2 * np.arange(n) + 1) / n - 1, degree))


def _ranks(values: Array) -> IntArray:
    return values.argsort(kind="stable").argsort()
