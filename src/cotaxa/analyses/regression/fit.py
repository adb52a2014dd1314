"""Generalised least squares for many responses at once. docs/methods/effects.md derives it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.special import ndtri, stdtr, stdtrit

from cotaxa.analyses.multiple_testing import LEAST_P
from cotaxa.analyses.regression.levels import FEW_CLUSTERS, indicators, variance_ratios
from cotaxa.analyses.regression.pooling import Variance, pooled
from cotaxa.arrays import Array, IntArray
from cotaxa.study.subjects import is_nested

CONFIDENCE = 0.95
FEWEST_UNITS = 2.5
"""The effective number that a contrast must rest on. Two against sixty are 2.1, and three 3.3."""
LEAST_SHARE = 1e-8
"""Of a response's mean square, added to its residuals', which all vanish where its values tie."""
_TINY = 1e-9


class Estimate(NamedTuple):
    """A contrast in each response."""

    values: Array
    variance: Array
    freedom: Array

    @property
    def p(self) -> Array:
        """Two-sided, from Student's t."""
        t = np.abs(self.values) / np.sqrt(self.variance)
        return np.asarray(np.maximum(2 * stdtr(self.freedom, -t), LEAST_P))

    @property
    def z(self) -> Array:
        """The signed normal score with that p-value."""
        return np.asarray(-ndtri(self.p / 2) * np.sign(self.values))

    @property
    def margin(self) -> Array:
        """Half the width of the 95% interval."""
        return np.asarray(stdtrit(self.freedom, (1 + CONFIDENCE) / 2) * np.sqrt(self.variance))


class _Contributions(NamedTuple):
    """What each cluster adds to a contrast's error, for the clusters that take part in it."""

    weights: sparse.csc_array
    """Clusters by samples, scaled so that each cluster's sum has working variance 1."""
    variances: Array
    """Before that scaling."""
    fitted: Array
    """Clusters by regressors. Its squares are the share of that variance that is fitted."""
    clusters: IntArray


class Regression:
    """Each column of `values` on `matrix`, with a random intercept at each of the `levels`.

    The weights come from a working covariance that all responses share. A contrast's variance does
    not rely on it: that is taken from the scatter of the coarsest clusters' contributions.

    Parameters
    ----------
    matrix : array of shape (n_samples, n_regressors)
        Of any rank.
    levels : sequence of arrays of shape (n_samples,)
        Each sample's cluster, from 0, at distinct levels, nested or crossed. Coarsest first.
    values : array of shape (n_samples, n_responses)
    seen : array of the same shape, optional
        Which values were measured. The others tie at a limit of detection.
    """

    def __init__(
        self, matrix: Array, levels: Sequence[IntArray], values: Array, seen: Array | None = None
    ) -> None:
        basis, sizes, turn = np.linalg.svd(matrix, full_matrices=False)
        kept = sizes > _TINY * sizes[0]
        basis, self._turn, self._levels = basis[:, kept], turn[kept], levels
        ratios = variance_ratios(levels, basis, values)
        self._roots = [
            indicators(each) * np.sqrt(r) for each, r in zip(levels, ratios, strict=True)
        ]
        solved = basis
        if levels:  # Woodbury's identity, for the covariance I + Z'Z
            z = sparse.vstack(self._roots, format="csr")
            inner = splu((sparse.eye_array(z.shape[0]) + z @ z.T).tocsc(), "MMD_AT_PLUS_A")
            solved = basis - z.T @ inner.solve(z @ basis)
        whiten = np.linalg.inv(np.linalg.cholesky(basis.T @ solved)).T
        self._basis, self._dual = basis @ whiten, solved @ whiten
        self._to_basis = self._turn.T / sizes[kept] @ whiten
        self.values, self._residuals = values, self.fitted(values)
        np.subtract(values, self._residuals, out=self._residuals)
        self._least = LEAST_SHARE * _squares(values) / len(values) + 1e-30
        self._chances = None
        if seen is not None:  # with Jeffreys's prior: half a sample more, seen and unseen
            leverage = np.abs(np.vecdot(self._basis, self._dual))[:, None]
            self._chances = (self.fitted(seen).clip(0, 1) + leverage / 2) / (1 + leverage)
        self._samples = np.arange(len(matrix))
        coarsest = [a for a in levels if not any(a is not b and is_nested(a, b) for b in levels)]
        self._coarsest = coarsest or [self._samples]

    def fitted(self, values: Array) -> Array:
        return np.asarray(self._basis @ (self._dual.T @ values))

    def weights(self, contrast: Array) -> Array:
        """The samples' weights in the contrast's estimate."""
        return np.asarray(self._dual @ (contrast @ self._to_basis))

    def regressor(self, contrast: Array) -> Array:
        """How the samples move if the contrast rises by 1, and all else that is fitted stays."""
        place = contrast @ self._to_basis
        return np.asarray(self._basis @ place / (place @ place))

    def obstacle(self, contrast: Array) -> str:
        """Why the contrast has no test: "confounded", "too few units", or else nothing."""
        echo = contrast @ self._turn.T @ self._turn
        if not np.allclose(echo, contrast, atol=1e-6 * np.abs(contrast).max()):
            return "confounded"
        weights = self.weights(contrast)
        many = [each for each in self._levels if each.max() + 1 >= FEW_CLUSTERS]
        finest = self._contributions(weights, many[-1] if many else self._samples).variances
        if finest.sum() ** 2 < FEWEST_UNITS * (finest @ finest):
            return "too few units"
        for level in self._coarsest:
            parts = self._contributions(weights, level)
            # A cluster that the model fits exactly leaves no residual to tell its error by.
            if np.average(_squares(parts.fitted.T) > 1 - 1e-6, weights=parts.variances) > 0.1:
                return "too few units"
        return ""

    def estimate(self, contrast: Array) -> Estimate:
        """Of a contrast without an `obstacle`. Of crossed levels, the least sure one counts."""
        weights, place = self.weights(contrast), contrast @ self._to_basis
        values, found = weights @ self.values, []
        for level in self._coarsest:
            variance = self._between(weights, level, place @ place)
            freedom = np.minimum(variance.freedom, self._most_freedom(weights, level))
            variance = variance._replace(freedom=freedom)
            if level is not self._samples and (lower := self._within(weights, level)):
                variance = pooled(variance, lower)
            found.append(Estimate(values, *variance))
        if len(found) == 1:
            return found[0]
        widest = np.argmax([each.margin for each in found], axis=0)
        return Estimate(*np.take_along_axis(np.array(found), widest[None, None], axis=0)[0])

    def _between(self, weights: Array, level: IntArray, working: float) -> Variance:
        """The cluster-robust variance, with Bell and McCaffrey's degrees of freedom.

        A few clusters may dominate it, as in a small arm. The others then tell what it would be if
        all clusters were alike, and it is `pooled` with that as far as the responses allow.
        """
        parts = self._contributions(weights, level)
        free = 1 - _squares(parts.fitted.T)
        shares = np.where(free > 1e-6, parts.variances, 0)
        gains = shares / shares.sum() / np.maximum(free, 1e-6)
        leak = parts.fitted.T * gains @ parts.fitted
        freedom = 1 / (gains**2 @ (2 * free - 1) + np.vdot(leak, leak))
        sums, least = parts.weights @ self._residuals, self._least * (weights @ weights)
        sums *= sums
        robust, alike = np.stack([gains, np.ones_like(gains)]) @ sums * working + least
        own, spare = Variance(robust, np.full(robust.size, freedom)), free.sum() - freedom
        if spare < 0.5:
            return own
        return pooled(
            own, Variance((alike - freedom * robust) / spare, np.full(robust.size, spare))
        )

    def _most_freedom(self, weights: Array, level: IntArray) -> Array | float:
        """What ties leave: one less than the clusters, which count by their chance of being seen.

        If one arm never has a taxon, all scatter is the other's, as in Welch's test.
        """
        if self._chances is None:
            return np.inf
        totals = np.bincount(level, weights**2)
        totals[totals <= _TINY * totals.max()] = np.inf
        chances = indicators(level, weights**2 / totals[level]) @ self._chances
        return np.asarray(np.maximum(chances.sum(axis=0) ** 2 / _squares(chances) - 1, 1))

    def _within(self, weights: Array, level: IntArray) -> Variance | None:
        """The variance if `level` added none, from the scatter of the parts within its clusters."""
        inside = [
            k for k, each in enumerate(self._levels) if each is not level and is_nested(each, level)
        ]
        finer = self._levels[inside[0]] if inside else self._samples
        parts = self._contributions(weights, finer, inside)
        parents = np.empty(finer.max() + 1, dtype=np.int64)
        parents[finer] = level
        parents = parents[parts.clusters]

        def unit(direction: Array) -> Array:
            lengths: Array = np.sqrt(np.bincount(parents, direction**2) + _TINY)
            return direction / lengths[parents]

        # Each cluster's own contrast goes, and its intercept as far as that lies apart from it.
        own = unit(np.sqrt(parts.variances / parts.variances.min()))
        intercept = unit(parts.weights.sum(axis=1))
        apart = intercept - own * np.bincount(parents, own * intercept)[parents]
        removed = sparse.vstack([indicators(parents, own), indicators(parents, apart)])

        def scatter(columns: Array) -> Array:
            return _squares(columns) - _squares(removed @ columns)

        freedom = parents.size - removed.power(2).sum() - scatter(parts.fitted).sum()
        deeper = self._within(weights, finer) if inside else None
        if freedom < 0.5:
            return deeper
        residuals = self._residuals
        for other in (each for each in self._coarsest if not is_nested(level, each)):
            means = indicators(other, 1 / np.bincount(other)[other]) @ residuals
            residuals = residuals - means[other]
        values = np.abs(scatter(parts.weights @ residuals)) / freedom * parts.variances.sum()
        found = Variance(values + self._least * (weights @ weights), np.full(values.size, freedom))
        return pooled(found, deeper) if deeper else found

    def _contributions(
        self, weights: Array, level: IntArray, counted: Sequence[int] | None = None
    ) -> _Contributions:
        """Their working variance has all levels in it, or only those that are `counted`."""
        variances = np.bincount(level, weights**2).astype(np.float64)
        for k in range(len(self._levels)) if counted is None else counted:
            variances += (indicators(level, weights) @ self._roots[k].T).power(2).sum(axis=1)
        is_used = variances > _TINY * variances.max()
        scales = np.where(is_used, variances, np.inf) ** -0.5
        scaled = indicators(np.maximum(is_used.cumsum() - 1, 0)[level], weights * scales[level])
        return _Contributions(
            scaled, variances[is_used], scaled @ self._basis, np.flatnonzero(is_used)
        )


def _squares(columns: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->j", columns, columns))
