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
        scores = self.scores._replace(values=self.scores.values[rows], scale=self.scores.scale[rows])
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
    def spread(self) -> Array:
        """Each taxon's standard deviation. Its floor serves a rare taxon that these rows lack."""
        variance = np.vecdot(self.values, self.values, axis=0) / self.freedom
        return np.asarray(np.sqrt(np.maximum(variance, np.median(variance) / 20 + 1e-12)))

    @property
    def sequencing_noise(self) -> Array:
        """Its variance in each column of `values`."""
        return self.scores.sequencing_noise * self._whitening.noise_gain

    @cached_property
    def correlation(self) -> Array:
        covariance = self.values.T @ self.values / self.freedom
        if self.noise_covariance is not None:
            covariance -= self.noise_covariance
        correlation = covariance / np.outer(self.spread, self.spread)
        np.fill_diagonal(correlation, 1)
        return correlation if self.noise_covariance is None else clip_eigenvalues(correlation)

    def design_effects(self, first: Array, second: Array, components: Array, weights: Array) -> Array:
        """For each column of `first` with each of `second`, how much the variance of the sum of
        their products exceeds that in independent samples of constant variance. At least 1.

        Two taxa may vary most in the same samples, so each one's squares are regressed on the
        design, the scale, the `components`, which count by their `weights`, and the finest clusters. Both may also still be alike
        within clusters (Kish's formula), or from visit to visit (Bartlett's).
        """
        known = orth(np.column_stack([self._design, self.scores.scale]))
        others = np.linalg.qr(project_out(components, known))[0]
        terms = np.column_stack([known, others * np.sqrt(weights)])
        unequal, alike = self._variance_terms(first, terms)
        theirs = (unequal, alike) if second is first else self._variance_terms(second, terms)
        effects = np.maximum(unequal.T @ theirs[0], 1) * np.maximum(1 + alike.T @ theirs[1], 1)
        return np.asarray(effects)

    def _variance_terms(self, columns: Array, terms: Array) -> tuple[Array, Array]:
        samples = len(columns)
        unit = columns / np.sqrt(np.vecdot(columns, columns, axis=0) / samples + 1e-30)
        unequal, alike = [terms.T @ unit**2], [np.empty((0, unit.shape[1]))]
        for level in self._whitening.levels:
            sizes, members = np.bincount(level.labels)[:, None], indicators(level.labels)
            products = ((members @ unit) ** 2).sum(axis=0, keepdims=True) - samples
            alike.append(products / np.sqrt(samples * (sizes * (sizes - 1)).sum()))
            if len(unequal) == 1:
                unequal.append(members @ project_out(unit**2, terms) * np.sqrt(sizes - 1) / sizes)
        if self.sequence is not None:
            order = np.argsort(self.sequence, kind="stable")
            places, unit = self.sequence[order], unit[order]
            for lag in range(1, AUTOCORRELATIONS + 1):
                near = places[lag:] - places[:-lag] <= lag
                alike.append(np.sqrt(2) * near[None] @ (unit[lag:] * unit[:-lag]) / samples)
        return np.vstack(unequal) / np.sqrt(samples), np.vstack(alike)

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


def project_out(columns: Array, basis: Array) -> Array:
    """The residuals of `columns` on an orthonormal `basis`."""
    return np.asarray(columns - basis @ (basis.T @ columns))
