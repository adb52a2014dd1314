"""The model of dependence, fitted to one set of residuals."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from cotaxa.arrays import Array, IntArray
from cotaxa.errors import CotaxaError
from cotaxa.latent.dependence.components import Components
from cotaxa.latent.dependence.partial import Attenuation, Partial, pairs, skewness
from cotaxa.latent.dependence.regressions import HURDLE, MixedModel, Prior, Regressions
from cotaxa.latent.residuals import Residuals

PROMINENT = 0.95
LEAST_VARIANCE_SHARE = 0.03
"""A component that holds less of the table's variance is not reported as a gradient."""


class Adjustment(NamedTuple):
    """What a fit adjusts each taxon for, in a form that other samples can be adjusted for."""

    components: Components
    prior: Prior
    samples: float

    def among(self, taxa: IntArray) -> Self:
        prior = self.prior._replace(wide=self.prior.wide[np.ix_(taxa, taxa)])
        return self._replace(components=self.components.among(taxa), prior=prior)


@dataclass(frozen=True)
class Dependence:
    residuals: Residuals
    adjustment: Adjustment
    regressions: Regressions
    given_gradients: int | None = None

    @classmethod
    def fit(cls, residuals: Residuals, gradients: int | None = None) -> Self:
        """Adjust for so many `gradients`, or for each component as far as it stands out."""
        taxa = len(residuals.spread)
        if gradients is not None and gradients > (taxa - 1) // 3:
            raise CotaxaError(
                f"{gradients} gradients are too many for {taxa} taxa. "
                "Give fewer than a third of them, or 'auto'."
            )
        model = MixedModel(residuals.correlation, residuals.samples)
        number = gradients and min(gradients, residuals.freedom // 3)
        components = model.components(residuals.scale_loadings, number)
        prior, found = model.fit(components, 0 if gradients else HURDLE)
        adjustment = Adjustment(components, prior, residuals.samples)
        return cls(residuals, adjustment, found, gradients)

    @classmethod
    def of_group(cls, residuals: Residuals, whole: Adjustment) -> Self:
        """Adjust for the components as the `whole` does, but find the group's own edges."""
        given = whole.prior.components * residuals.samples / whole.samples
        model = MixedModel(residuals.correlation, residuals.samples)
        prior, found = model.fit(whole.components, given=given)
        return cls(residuals, Adjustment(whole.components, prior, residuals.samples), found)

    @cached_property
    def partial(self) -> Partial:
        residuals, found = self.residuals, self.regressions
        components, standard = self.adjustment.components, residuals.values / residuals.spread
        errors, places = standard - standard @ found.coefficients.T, standard @ self._axes
        loadings = standard.T @ places / (len(places) * places.std(axis=0) + 1e-12)
        loadings *= components.common
        adjusted = found.adjusted(self.adjustment.prior)[: components.number]
        effects = residuals.design_effects(errors, errors, places, adjusted)
        along = loadings * adjusted @ loadings.T
        return Partial.of(found, residuals, effects, skewness(errors), along)

    @property
    def along_components(self) -> Array:
        """Projects the standardised taxa on the components, as far as each is adjusted for."""
        loadings = self.residuals.correlation @ self._axes
        adjusted = self.regressions.adjusted(self.adjustment.prior)[: self._axes.shape[1]]
        return np.asarray(loadings * adjusted / np.vecdot(loadings.T, self._axes.T) @ self._axes.T)

    @property
    def effective_samples(self) -> float:
        """The independent samples that would give the median pair its standard error."""
        return float(np.median(self.partial.samples))

    def marginal_correlations(self) -> Array:
        """For each pair, the latent correlation given the covariates alone."""
        residuals, ends = self.residuals, np.array(pairs(len(self.residuals.spread)))
        observed = residuals.restored(1)[*ends]
        return Attenuation.of(residuals.spread[ends] ** 2, *residuals.noise[:, ends]).latent(
            observed
        )

    @cached_property
    def gradients(self) -> tuple[Array, Array]:
        """Samples by gradients, with variance 1, and the taxa's correlations with them.

        They are the components that are adjusted for by more than half or stand far above noise,
        and hold a share of the variance that is worth describing. This changes no edge.
        """
        values = self.residuals.unwhitened
        places = values / self.residuals.spread @ self._axes
        places /= places.std(axis=0) + 1e-12
        loadings = values.T @ places / (len(values) * values.std(axis=0)[:, None] + 1e-12)
        number = places.shape[1]
        matters = self.regressions.adjusted(self.adjustment.prior)[:number] > 0.5
        shares = (loadings**2).mean(axis=0)
        order = np.argsort(-shares)
        matters |= self.adjustment.components.prominence > PROMINENT
        matters &= shares > LEAST_VARIANCE_SHARE
        shown = order[matters[order]] if self.given_gradients is None else order
        signs = np.sign(loadings[np.abs(loadings).argmax(axis=0), np.arange(number)])
        return (places * signs)[:, shown], (loadings * signs)[:, shown]

    @property
    def _axes(self) -> Array:
        return self.adjustment.components.axes[:, : self.adjustment.components.number]
