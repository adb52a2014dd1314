"""Scores less what the covariates explain, whitened within the design's clusters."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import orth

from cotaxa.arrays import Array, IntArray
from cotaxa.latent.scores import Scores
from cotaxa.latent.whitening import Whitening, indicators
from cotaxa.matrices import clip_eigenvalues

AUTOCORRELATIONS = 6
LEAST_ALONG_SCALE = 0.4
"""Of the variance of the standardised taxa along the scale's loadings. Where almost none is left,
each taxon is nearly known from the sum of the rest, and a slight misfit of that sum makes edges."""


@dataclass(frozen=True)
class Residuals:
    """The generalised least-squares fit of scores on regressors and an intercept."""

    scores: Scores
    regressors: Array
    clusters: tuple[IntArray, ...] = ()
    """For each level of grouping, the finest first, each row's cluster."""
    sequence: IntArray | None = None
    """Each row's place in time. Consecutive visits of one series have consecutive numbers."""
    noise_covariance: Array | None = None
    """What errors that are shared between taxa add to their covariance."""

    def take(self, rows: IntArray) -> Self:
        """Some rows, to be fitted afresh."""
        scores = self.scores._replace(
            values=self.scores.values[rows], scale=self.scores.scale[rows]
        )
        return replace(
            self,
            scores=scores,
            regressors=self.regressors[rows],
            clusters=tuple(np.unique(each[rows], return_inverse=True)[1] for each in self.clusters),
            sequence=None if self.sequence is None else self.sequence[rows],
        )

    @cached_property
    def unwhitened(self) -> Array:
        return project_out(self.scores.values, orth(self._design))

    @cached_property
    def values(self) -> Array:
        """Samples by taxa, whitened."""
        if not self._whitening.levels:
            return self.unwhitened
        return project_out(self._whitening.apply(self.scores.values), self._basis)

    @property
    def freedom(self) -> int:
        return max(len(self.regressors) - self._basis.shape[1], 1)

    @cached_property
    def samples(self) -> float:
        """The degrees of freedom, over the mean design effect of rows that are still alike."""
        return self.freedom / (
            1 + float((self._alike(unit_columns(self.values)).mean(axis=1) ** 2).sum())
        )

    @cached_property
    def spread(self) -> Array:
        """Each taxon's standard deviation. Its floor serves a rare taxon that these rows lack."""
        variance = np.vecdot(self.values.T, self.values.T) / self.freedom
        return np.asarray(np.sqrt(np.maximum(variance, np.median(variance) / 20 + 1e-12)))

    @property
    def scale_loadings(self) -> Array:
        """Taxa by tables: how far an error of scale moves each standardised taxon."""
        return self.scores.loadings / self.spread[:, None]

    @property
    def noise(self) -> Array:
        """Two rows: the variance of sequencing noise in each taxon, and that of its zeros."""
        sequencing = self.scores.sequencing_noise * self._whitening.noise_gain
        return np.array([sequencing, self.scores.censoring_noise])

    @cached_property
    def correlation(self) -> Array:
        """As the regressions take it."""
        along = (self._scale_axes * (self._observed @ self._scale_axes)).sum(axis=0)
        return self.restored(np.maximum(LEAST_ALONG_SCALE - along, 0))

    def restored(self, variance: Array | float) -> Array:
        """The correlations, with so much of the variance that estimating the scale took put back.

        Of independent taxa it takes 1.
        """
        covariance = self._observed + self._scale_axes * variance @ self._scale_axes.T
        return np.asarray(covariance / np.outer(*[np.sqrt(covariance.diagonal())] * 2))

    def design_effects(
        self, first: Array, second: Array, components: Array, weights: Array
    ) -> Array:
        """For each column of `first` with each of `second`: the variance of their sum of products,
        over that in so many independent `samples` of constant variance.

        Two taxa may vary most in the same samples. So each one's squares are regressed on the
        design, the scale, the finest clusters and the `components`, which count by their `weights`.
        Both may also still be alike within clusters (Kish), or from visit to visit (Bartlett).
        """
        known = orth(np.column_stack([self._design, self.scores.scale]))
        room = len(known) - known.shape[1]
        others = np.linalg.qr(project_out(components[:, :room], known))[0]
        terms = np.column_stack([known, others * np.sqrt(weights[:room])])
        units = [unit_columns(each) for each in ((first,) if second is first else (first, second))]
        unequal, alike = [self._unequal(u, terms) for u in units], [self._alike(u) for u in units]
        effects = np.maximum(unequal[0].T @ unequal[-1], 1) * self.samples / self.freedom
        return np.asarray(effects * np.maximum(1 + alike[0].T @ alike[-1], 1))

    def _unequal(self, unit: Array, terms: Array) -> Array:
        """Rows whose products, summed, give the mean product of two columns' fitted variances."""
        rows = [terms.T @ unit**2]
        for level in self._whitening.levels[:1]:
            sizes, left = np.bincount(level.labels)[:, None], unit**2 - terms @ rows[0]
            rows.append(indicators(level.labels) @ left * np.sqrt(sizes - 1) / sizes)
        return np.asarray(np.vstack(rows) / np.sqrt(len(unit)))

    def _alike(self, unit: Array) -> Array:
        """Rows whose products, summed, give what dependence adds to a design effect of 1."""
        samples, rows = len(unit), [np.empty((0, unit.shape[1]))]
        for level in self._whitening.levels:
            sizes = np.bincount(level.labels)
            products = ((indicators(level.labels) @ unit) ** 2).sum(axis=0) - samples
            rows.append(products[None] / np.sqrt(samples * sizes @ (sizes - 1)))
        if self.sequence is not None:
            order = np.argsort(self.sequence, kind="stable")
            places, unit = self.sequence[order], unit[order]
            for lag in range(1, AUTOCORRELATIONS + 1):
                near = places[lag:] - places[:-lag] <= lag
                rows.append(np.sqrt(2) * near[None] @ (unit[lag:] * unit[:-lag]) / samples)
        return np.vstack(rows)

    @cached_property
    def _observed(self) -> Array:
        covariance = self.values.T @ self.values / self.freedom
        if self.noise_covariance is not None:
            covariance -= self.noise_covariance
        correlation: Array = covariance / np.outer(self.spread, self.spread)
        np.fill_diagonal(correlation, 1)
        return correlation if self.noise_covariance is None else clip_eigenvalues(correlation)

    @property
    def _scale_axes(self) -> Array:
        lengths = np.linalg.norm(self.scale_loadings, axis=0)
        return np.asarray(self.scale_loadings / (lengths + 1e-12))

    @property
    def _design(self) -> Array:
        return np.column_stack([np.ones(len(self.regressors)), self.regressors])

    @cached_property
    def _whitening(self) -> Whitening:
        spread = self.unwhitened.std(axis=0) + 1e-9
        noise = np.minimum(self.scores.sequencing_noise / spread**2, 1).mean()
        return Whitening.fit(self.unwhitened / spread, self.clusters, float(noise))

    @cached_property
    def _basis(self) -> Array:
        return np.asarray(orth(self._whitening.apply(self._design)))


def unit_columns(columns: Array) -> Array:
    """Each with a mean square of 1."""
    return np.asarray(columns / np.sqrt(np.vecdot(columns.T, columns.T) / len(columns) + 1e-30))


def project_out(columns: Array, basis: Array) -> Array:
    """The residuals of `columns` on an orthonormal `basis`."""
    return np.asarray(columns - basis @ (basis.T @ columns))
