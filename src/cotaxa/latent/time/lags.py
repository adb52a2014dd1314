"""Which taxa predict the errors that each taxon's own past leaves: the mixed model, lagged."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cotaxa.arrays import Array
from cotaxa.latent.dependence.model import Dependence
from cotaxa.latent.dependence.regressions import MixedModel, Regressions
from cotaxa.latent.residuals import Residuals, unit_columns

MOST_NOISE = 0.6
"""The most of the variance of a taxon's past that is taken out as noise."""


class Lags(NamedTuple):
    """Targets by sources."""

    coefficients: Array
    standard_errors: Array


def fit_lags(
    errors: Residuals, past: Residuals, shared_noise: Array, gradients: int | None
) -> tuple[Lags, Residuals]:
    """The lagged coefficients, and `errors` less what they predict.

    A taxon's own past is taken out first, with a correction for its noise. That noise also adds
    `shared_noise` to its covariance with the error, which was predicted from the same visits.

    Taxa that change together have their errors of estimate in common. So a second fit takes from
    each target what the others' residuals say of it, as in seemingly unrelated regressions.
    """
    n, sources = errors.freedom, past.values / past.spread
    censored = past.scores.censoring_noise / (1 + past.scores.censoring_noise)
    noise = past.noise[0] / past.spread**2 + censored + 1e-9
    removed = np.minimum(noise, MOST_NOISE)
    own = np.vecdot(errors.values.T, sources.T) / n
    own = (own - shared_noise / past.spread * removed / noise) / (1 - removed)
    targets = errors.values - own * sources
    model = MixedModel(sources.T @ sources / n, errors.samples)
    components = model.components(past.scale_loadings)

    def regress(columns: Array) -> tuple[Regressions, Array]:
        spread = np.sqrt(np.vecdot(columns.T, columns.T) / n + 1e-12)[:, None]
        lagged = replace(model, cross=columns.T @ sources / (n * spread))
        return lagged.fit(components, hurdle=0)[1], spread

    found, spread = regress(targets)
    predicted = sources @ (found.coefficients * spread).T
    left = replace(errors, scores=errors.scores._replace(values=errors.values - predicted))
    together = Dependence.fit(left, gradients).regressions.coefficients
    standard = (left.values - sources * np.vecdot(left.values.T, sources.T) / n) / left.spread
    targets = targets - standard @ together.T * left.spread
    found, spread = regress(targets)

    unexplained = targets - sources @ (found.coefficients * spread).T
    leading = sources @ components.axes[:, : components.number]
    effects = errors.design_effects(unexplained, sources, leading, components.prominence)
    # A taxon that colonises late has a past of a few samples, and one coincidence would be an edge.
    effects = np.maximum(effects, _sandwich(targets, sources) * errors.samples / n)
    units = spread / (past.spread * (1 - removed))
    standard_errors = np.sqrt((found.variances + found.narrow) * effects)
    estimates, standard_errors = found.estimates * units, standard_errors * units
    # A source that predicts the error of scale seems to predict every target along its loading.
    weights = np.exp(-((estimates / standard_errors) ** 2) / 18) / standard_errors**2
    for loadings in errors.scores.loadings.T:
        shift = loadings @ (weights * estimates) / (loadings**2 @ weights + 1e-12)
        estimates -= np.outer(loadings, shift)
    return Lags(estimates, standard_errors), left


def _sandwich(targets: Array, sources: Array) -> Array:
    """The mean square of each pair's products, over that in normal rows of the same correlation."""
    one, other, rows = unit_columns(targets).T, unit_columns(sources), len(sources)
    return np.asarray(one**2 @ other**2 / rows / (1 + 2 * (one @ other / rows) ** 2))
