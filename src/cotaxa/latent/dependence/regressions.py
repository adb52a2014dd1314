"""Each taxon's regression on all the others, as a mixed model with a spike-and-slab prior.

A coefficient comes from a narrow normal, or from a wide one, which is an edge. The other taxa's
components are further regressors, each with a variance of its own. All regressions share the narrow
prior, and so one matrix. The few columns in which they differ enter by Woodbury's identity.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import eigh
from scipy.special import logit

from cotaxa.arrays import Array, IntArray
from cotaxa.latent.dependence.components import Components, Products, component_count

SLAB = 0.03
"""The prior variance of an edge's coefficient, between standardised taxa."""
SLAB_FREEDOM = 4
"""As under Student's t, a large edge widens its own prior, by its square over this."""
HURDLE = 3
"""A component's prior variance is halved if it is this many times its sampling variance, and falls
to nothing below that. Real edges also lie along the weaker components, which would absorb them."""
MOST_PARTNERS = 12
"""Of one taxon, whose coefficients are free at once. Any others are tested, but stay shrunk."""
ROUNDS = 9
DAMPING = 0.3
_TAXA_AT_ONCE = 16
_NULL = 1e-4
"""An eigenvalue below this is rounding error."""


class Prior(NamedTuple):
    """Variances, in units of a target's residual variance over the number of samples."""

    narrow: float
    wide: Array
    """Targets by regressors: what is added to `narrow`."""
    components: Array


class Regressions(NamedTuple):
    """Targets by regressors. A target's own column is no regressor, and has the estimate 0."""

    estimates: Array
    """Of each coefficient with its own prior taken out, and all others kept."""
    variances: Array
    """Of the estimates, about the coefficients."""
    narrow: Array
    """One column: the variance of a target's coefficients that are no edges."""
    noise: Array
    """One column: a target's residual variance."""
    coefficients: Array
    """The posterior means, with those of the components spread over the taxa."""
    component_estimates: Array
    component_variances: Array
    """Targets by components, in the units of `Prior`."""

    def adjusted(self, prior: Prior) -> Array:
        """From 0 to 1, how far the median target is adjusted for each component."""
        sampling = np.median(self.component_variances, axis=0)
        return np.asarray(prior.components / (prior.components + sampling))


class Spectrum(NamedTuple):
    """A model on the principal axes of its regressors, which are no more than its samples."""

    components: Components
    values: Array
    vectors: Array
    correlates: Array
    cross: Array | None

    def shared(self, narrow: float) -> tuple[Products, Array, Array]:
        """G = C (I + narrow C)^-1 under the narrow prior alone, and X' K^-1 y and y' K^-1 y."""
        kept = 1 / (1 + narrow * self.values)
        weights = np.sqrt(self.values * kept)
        root = self.vectors * weights
        gram = root @ root.T
        products = Products.of(gram, self.correlates * weights @ root.T, self.components)
        if self.cross is None:
            return products, gram, gram.diagonal()
        return products, self.cross * kept @ self.vectors.T, 1 - narrow * self.cross**2 @ kept


@dataclass(frozen=True)
class MixedModel:
    """The correlations of regressors with each other, and of targets with the regressors."""

    correlation: Array
    samples: float
    cross: Array | None = None
    """Targets by regressors. By default the regressors are the targets too."""

    def components(self, scale: Array, number: int | None = None) -> Components:
        if number is None:
            number = component_count(len(scale), self.samples)
        return Components.of(self.correlation, self.eigen[1][:, ::-1], self.samples, scale, number)

    def fit(
        self, components: Components, hurdle: float = HURDLE, given: Array | None = None
    ) -> tuple[Prior, Regressions]:
        """Fit the prior by empirical Bayes, but for the components' variances if they are `given`.

        In each round, a coefficient's spike and slab are replaced by the one normal that gives the
        same posterior mean.
        """
        taxa, n = len(self.correlation), self.samples
        scales = components.mixing.shape[2] - components.number
        hurdles = np.repeat([hurdle, 0], [components.number, scales])
        start = np.append(components.prominence, np.ones(scales)) * n / (2 * taxa)
        prior = Prior(
            0.07 * n / taxa, np.zeros((taxa, taxa), np.float32), start if given is None else given
        )
        spike = _Spike(np.full((taxa, 1), prior.narrow), 2 / taxa)
        spectrum = self.spectrum(components)
        for _ in range(ROUNDS):
            found = self.posterior(spectrum, prior)
            spike, wide = spike.update(found, n)
            weights = (found.component_variances + prior.components) ** -2
            # Two taxa make an edge and no gradient, so the two that follow it best are left out.
            strength = np.sqrt(weights) * found.component_estimates**2
            weights[np.argsort(strength, axis=0)[-2:], np.arange(hurdles.size)] *= hurdles == 0
            chance = np.average(found.component_variances, 0, weights)
            excess = np.maximum(np.average(found.component_estimates**2, 0, weights) - chance, 1e-9)
            prior = Prior(
                prior.narrow**DAMPING * float(spike.narrow.mean()) ** (1 - DAMPING),
                DAMPING * prior.wide + (1 - DAMPING) * wide,
                excess**2 / (excess + hurdles * chance) if given is None else given,
            )
        return prior, found._replace(narrow=spike.narrow * found.noise / n)

    def posterior(self, spectrum: Spectrum, prior: Prior) -> Regressions:
        """With K the covariance of a target over the samples, all follows from G = X' K^-1 X.

        A coefficient's estimate is x' K^-1 y / x' K^-1 x, whatever its own prior variance is. Its
        variance is 1 / x' K^-1 x less that prior variance.
        """
        taxa, own = len(self.correlation), np.arange(len(self.correlation))[:, None]
        components, (products, cross, total) = spectrum.components, spectrum.shared(prior.narrow)
        partners = _largest(prior.wide, min(MOST_PARTNERS, taxa - 1))
        chosen = np.column_stack([own, partners])
        columns, size = components.columns(chosen), chosen.shape[1]
        # The target's own column leaves the regression by a negative variance.
        free = np.column_stack([np.full(taxa, -prior.narrow), prior.wide[own, partners]])
        added = np.column_stack([free, np.tile(prior.components, (taxa, 1))])
        mixing = np.zeros((taxa, columns.shape[1], added.shape[1]))
        mixing[:, np.arange(size), np.arange(size)] = 1
        mixing[:, np.r_[0, size : columns.shape[1]], size:] = components.mixing

        among = mixing.mT @ products.blocks(columns) @ mixing
        of_columns = [cross[own, chosen], cross @ components.axes]
        shared = np.column_stack([*of_columns, np.vecdot(cross, components.correlates)])
        shared = (shared[:, None] @ mixing)[:, 0]
        inverse = np.linalg.inv(np.eye(added.shape[1]) + among * added[:, None])
        scores = (inverse @ shared[..., None])[..., 0]
        information = np.maximum(np.vecdot(inverse, among), 1e-12)
        noise = np.maximum(total - np.vecdot(shared, added * scores), 1e-3)[:, None]
        slopes = (mixing @ (added * scores)[..., None])[..., 0].astype(np.float32)
        update = mixing @ (added[..., None] * inverse) @ mixing.mT

        every_score, every_information = _downdated(products, columns, cross, slopes, update)
        every_score[own, chosen], every_information[own, chosen] = scores[:, :size], 1
        estimates, variances = every_score / every_information, 1 / every_information
        ratios, spreads = scores / information, np.maximum(1 / information - added, 1e-3)
        estimates[own, chosen], variances[own, chosen] = ratios[:, :size], spreads[:, :size]
        coefficients = prior.narrow * every_score + slopes[:, -1:] * components.correlates
        coefficients += slopes[:, size:-1] @ components.axes.T.astype(np.float32)
        coefficients[own, chosen] += slopes[:, :size]
        estimates[own, own] = coefficients[own, own] = 0
        unit = (noise / self.samples).astype(np.float32)
        return Regressions(
            estimates,
            np.maximum(variances - prior.narrow, 1e-3) * unit,
            prior.narrow * unit,
            noise,
            coefficients,
            ratios[:, size:] / np.sqrt(unit),
            spreads[:, size:],
        )

    def spectrum(self, components: Components) -> Spectrum:
        values, vectors = self.eigen
        used = values > _NULL
        values, vectors = values[used], vectors[:, used]
        cross = None if self.cross is None else self.cross @ vectors
        return Spectrum(components, values, vectors, components.correlates @ vectors, cross)

    @cached_property
    def eigen(self) -> tuple[Array, Array]:
        """In single precision, which halves the time. Woodbury's small systems are in double."""
        values, vectors = eigh(self.correlation.astype(np.float32), driver="evd")
        return np.maximum(values, 0), vectors


class _Spike(NamedTuple):
    narrow: Array
    """One column: each target's own narrow variance, in the units of `Prior`."""
    share: float
    """Of the coefficients that are edges."""

    def update(self, found: Regressions, samples: float) -> tuple[Self, Array]:
        """Two steps of EM, and the wide variances that go with them.

        A target's narrow variance counts its own coefficients and those of all targets equally.
        """
        unit, taxa = (found.noise / samples).astype(np.float32), len(found.noise)
        squares, variances, slab = found.estimates**2 / unit, found.variances / unit, SLAB / unit
        narrow, share = self
        for _ in range(2):
            null = variances + narrow.astype(np.float32)
            kept = slab / (null + slab)
            odds = float(logit(share)) + (np.log1p(-kept) + squares * kept / null) / 2
            edge = 1 / (1 + np.exp(-odds))  # `expit` is slow in single precision
            weights = (1 - edge) / null**2
            np.fill_diagonal(edge, 0)
            np.fill_diagonal(weights, 0)
            share = float(np.clip(edge.sum() / (taxa * (taxa - 1)), 0.2 / taxa, 0.1))
            excess, total = np.vecdot(weights, squares - variances), weights.sum(axis=1) + 1e-12
            narrow = np.maximum((excess + excess.mean()) / (total + total.mean()), 0.01)[:, None]
        slab = slab + squares / SLAB_FREEDOM
        kept = edge * slab / (null + slab)
        return self._replace(narrow=narrow, share=share), null * kept / (1 + 1e-6 - kept)


def _largest(wide: Array, count: int) -> IntArray:
    """For each row, the columns of its largest entries off the diagonal."""
    order = -wide
    np.fill_diagonal(order, np.inf)
    return np.argpartition(order, count - 1, axis=1)[:, :count]


def _downdated(
    products: Products, columns: IntArray, cross: Array, slopes: Array, update: Array
) -> tuple[Array, Array]:
    """x' K^-1 y and x' K^-1 x for every regressor x, once each target's own columns are in K."""
    taxa, update = len(cross), update.astype(np.float32)
    # All targets have the same axes, so what these alone add is one product of matrices.
    size = products.rows.shape[1] - taxa
    own, shared = np.r_[: columns.shape[1] - size - 1, -1], slice(-size - 1, -1)
    axes, (one, other) = products.rows[taxa : taxa + size, :taxa], np.triu_indices(size)
    twice = update[:, shared, shared][:, one, other] * (1 + (one != other)).astype(np.float32)
    information = products.rows.diagonal()[:taxa] - twice @ (axes[one] * axes[other])
    scores = cross - slopes[:, shared] @ axes
    among, across = update[:, own[:, None], own], 2 * update[:, own, shared]
    for start in range(0, taxa, _TAXA_AT_ONCE):
        part = slice(start, start + _TAXA_AT_ONCE)
        rows = products.rows[columns[part, own], :taxa]
        scores[part] -= (slopes[part, None, own] @ rows)[:, 0]
        information[part] -= np.einsum(
            "juk,juk->jk", among[part] @ rows + across[part] @ axes, rows
        )
    return scores, np.maximum(information, 1e-6)
