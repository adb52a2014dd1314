"""The latent model in time: a shared trend, each subject's level, and a vector autoregression.

The scores are split into residuals within subjects and between them, whose dependence is fitted as
that of any table is, and lagged coefficients.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from cotaxa.arrays import Array, IntArray
from cotaxa.latent.dependence.partial import LEAST_SIGNAL
from cotaxa.latent.residuals import Residuals
from cotaxa.latent.scores import Scores
from cotaxa.latent.time.lags import Lags, fit_lags
from cotaxa.latent.time.visits import Visits
from cotaxa.latent.whitening import means_by

if TYPE_CHECKING:
    from cotaxa.latent.time.kalman import Dynamics

FEWEST_LAGGED_STEPS = 20
RESPONSE_DECAYS = (0.3, 0.8)
"""The range of decays at which a lagged effect is carried over gaps other than one lag."""
PROBED_VISITS = 3000


@dataclass(frozen=True)
class Series:
    visits: Visits
    scores: Scores
    """With a row for each visit."""
    design: Array
    """The trend and the covariates, at each visit."""
    detrended: Array
    dynamics: Dynamics
    variances: Array
    """Of each taxon about its level."""
    trend_share: Array

    @classmethod
    def fit(cls, scores: Scores, visits: Visits, trend: Array, covariates: Array) -> Series:
        """Take out the trend and the covariates, and fit each taxon's own dynamics."""
        from cotaxa.latent.time.kalman import fit_dynamics  # slow to import

        scores = scores._replace(
            values=visits.pool(scores.values),
            scale=visits.pool(scores.scale),
            sequencing_noise=scores.sequencing_noise * (1 / np.bincount(visits.of_sample)).mean(),
        )
        # Generalised least squares, as if subjects held half of the variance.
        design = np.column_stack([trend, covariates])
        shrinkage = (visits.sizes / (1 + visits.sizes))[:, None]
        weighted = design - (shrinkage * means_by(visits.subjects, design))[visits.subjects]
        slopes = np.linalg.lstsq(weighted.T @ design, weighted.T @ scores.values, rcond=1e-10)[0]
        detrended = scores.values - design @ slopes
        about_means = (visits.centred(detrended) ** 2).sum(axis=0) / visits.follows.sum()
        noise = scores.sequencing_noise / (about_means + 1e-9)
        dynamics = fit_dynamics(detrended, visits.gaps, noise)
        errors, relative, *_ = dynamics.filter(detrended, visits.gaps)
        variances = (errors**2 / relative).sum(axis=0) / visits.steps_left(design) + 1e-9

        course = visits.centred(trend @ slopes[: trend.shape[1]]).var(axis=0)
        course -= about_means * (visits.follows.sum() - visits.steps_left(trend)) / len(trend)
        total = scores.values.var(axis=0) + 1e-9
        latent = np.maximum(total - scores.sequencing_noise, LEAST_SIGNAL * total)
        share = np.clip(course / latent, 0, 1)
        return cls(visits, scores, design, detrended, dynamics, variances, share)

    def within(self, gradients: int | None) -> tuple[Residuals, Lags | None]:
        """What earlier visits did not predict of each visit, and the lagged coefficients.

        A lagged effect shows from a subject's third visit on. With few of those there are none.
        """
        follows, typical = self.visits.follows, self.dynamics.typical()
        terms, sequence = self._errors(self.design, typical), self.visits.sequence[follows]

        def residuals(values: Array, noise_gain: Array) -> Residuals:
            scores = self.scores._replace(
                values=values,
                scale=self.scores.scale[follows],
                sequencing_noise=self.scores.sequencing_noise * noise_gain,
            )
            return Residuals(scores, terms, sequence=sequence)

        of_errors, of_past, of_both = self._noise_gains
        errors = residuals(self._errors(self.detrended, self.dynamics), of_errors)
        if (np.diff(sequence) == 1).sum() < FEWEST_LAGGED_STEPS + sequence.size - errors.freedom:
            return errors, None
        past = residuals(self._response(self.detrended, typical), of_past)
        lags, left = fit_lags(errors, past, self.scores.sequencing_noise * of_both, gradients)
        # All targets were regressed on one set of columns, but each has a filter of its own.
        own, common = self._response(self.detrended, self.dynamics), past.scores.values
        gains = ((own * common).sum(axis=0) + 1e-9) / ((common**2).sum(axis=0) + 1e-9)
        return left, Lags(*(each / np.clip(gains, 0.5, 2)[:, None] for each in lags))

    def between(self, regressors: Array, clusters: tuple[IntArray, ...]) -> Residuals:
        """The subjects' levels. The arguments have a row for each subject.

        An estimated level still holds some of the deviations about it, with their covariance.
        """
        visits, scores = self.visits, self.scores
        levels, uncertainty = self._levels()
        blur = uncertainty.mean(axis=0)
        of_subjects = scores._replace(
            values=levels,
            scale=np.column_stack([means_by(visits.subjects, scores.scale), visits.sizes**-0.5]),
            sequencing_noise=blur,
        )
        deviations = visits.centred(self.detrended)
        deviations *= np.sqrt(blur / ((deviations**2).sum(axis=0) + 1e-30))
        shared = deviations.T @ deviations
        return Residuals(of_subjects, regressors, clusters, noise_covariance=shared)

    def persistence_and_share(self) -> tuple[Array, Array]:
        """Each taxon's latent autocorrelation within subjects, and share of variance between.

        The first needs a subject with three visits, and the second two subjects. Else it is NaN.
        """
        visits, (decay, white, drift) = self.visits, self.dynamics
        levels, uncertainty = self._levels()
        between = np.zeros_like(decay)
        if len(levels) > 1:
            between = np.maximum(levels.var(axis=0, ddof=1) - uncertainty.mean(axis=0), 0)
        spans = visits.elapsed[np.cumsum(visits.sizes) - 1] / visits.lag
        wander = drift * np.average(spans, weights=visits.sizes) / 6
        noise = np.minimum(self.scores.sequencing_noise, white * self.variances)
        total = between + self.variances * (1 + wander) - noise
        carried = between + self.variances * (
            decay * (1 - white) + np.maximum(wander - drift / 2, 0)
        )
        # A latent covariance r shows as r + c r^2, where c is the noise of censoring.
        c = self.scores.censoring_noise
        between, carried, total = (
            2 * each / (1 + np.sqrt(1 + 4 * c * each)) for each in (between, carried, total)
        )
        persistence = np.where(
            visits.sizes.max() > 2, (carried - between) / (total - between), np.nan
        )
        return persistence, np.where(len(levels) > 1, between / total, np.nan)

    def _levels(self) -> tuple[Array, Array]:
        """Subjects by taxa: the generalised least-squares mean, and its variance."""
        steady = self.dynamics._replace(drift=np.zeros(1))
        filtered = steady.filter(self.detrended, self.visits.gaps)
        last = np.cumsum(self.visits.sizes) - 1
        return filtered.levels[last], filtered.level_variances[last] * self.variances

    def _errors(self, values: Array, dynamics: Dynamics) -> Array:
        """Of prediction at each visit that follows another, rescaled to one variance."""
        errors, variances, *_ = dynamics.filter(values, self.visits.gaps)
        return np.asarray(errors[self.visits.follows] * self._weights(variances))

    def _weights(self, variances: Array) -> Array:
        variances = variances[self.visits.follows]
        return np.asarray(np.sqrt(np.median(variances, axis=0) / variances))

    def _response(self, values: Array, target: Dynamics) -> Array:
        """What each taxon's past would add to the `_errors` of `target`, at a coefficient of 1."""
        from cotaxa.latent.time.kalman import response  # slow to import

        gaps = self.visits.gaps
        levels = self.dynamics.filter(values, gaps).levels
        moved = response(values, gaps, np.clip(target.decay, *RESPONSE_DECAYS), levels, target)
        weights = self._weights(target.filter(values, gaps).variances)
        return np.asarray(moved[self.visits.follows] * weights)

    @cached_property
    def _noise_gains(self) -> Array:
        """What white noise of variance 1 adds to errors squared, responses squared, and both.

        The filters are linear, so this is measured by sending a fixed draw of noise through them.
        """
        visits, taxa = self.detrended.shape
        draws = np.random.default_rng(0).choice([-1.0, 1.0], (-(-PROBED_VISITS // visits), visits))
        products, typical = np.zeros((3, taxa)), self.dynamics.typical()
        for draw in draws:
            noise = np.repeat(draw[:, None], taxa, axis=1)
            errors, past = self._errors(noise, self.dynamics), self._response(noise, typical)
            products += [each.mean(axis=0) for each in (errors**2, past**2, errors * past)]
        return products / len(draws)
