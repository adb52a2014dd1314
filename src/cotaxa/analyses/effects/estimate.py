"""Each taxon's change with each term of a study's design."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from cotaxa.analyses.effects import Settings
from cotaxa.analyses.effects.background import Adjusted, remove_background, residual_gradients
from cotaxa.analyses.effects.folds import (
    largest_change,
    loadings_of,
    secant_ratio,
    working_response,
)
from cotaxa.analyses.effects.regression import Regression
from cotaxa.analyses.effects.result import EffectEstimate, Effects, collect
from cotaxa.analyses.effects.samples import Samples, prepare
from cotaxa.analyses.effects.terms import LinearModel, linear_models
from cotaxa.arrays import Array
from cotaxa.errors import CotaxaError
from cotaxa.latent.observations import as_frame
from cotaxa.seeds import Seed
from cotaxa.study.design import Column, Design
from cotaxa.tables.table import Table

CONFIDENCE = 0.95


def effects(
    counts: Table | pd.DataFrame | ArrayLike,
    covariates: pd.DataFrame | Column | None = None,
    subject: Column | None = None,
    fdr: float = 0.05,
    rng: Seed = None,
    *,
    group: Column | None = None,
    time: Column | None = None,
    reference: Mapping[str, object] | None = None,
    load: Column | None = None,
) -> Effects:
    """Estimate how each taxon's abundance changes with each covariate.

    Parameters
    ----------
    counts : DataFrame or array of shape (n_samples, n_taxa)
        Counts or proportions.
    covariates : DataFrame, optional
        Numbers or categories, matched to `counts` by index. Each is adjusted for the others.
    subject : Series, optional
        Whose sample each is. Without it, samples that look like repeats count as one subject.
    fdr : float, default 0.05
        The false discovery rate of `selected`, within each term.
    rng : int or Generator, optional
        Unused, since nothing here is random.
    group : Series, optional
        One more covariate, read as categories even if it holds numbers.
    time : Series, optional
        Numbers or dates. Adds the trend in time, and its interaction with `group` or, without
        one, with the first covariate that holds categories.
    reference : dict, optional
        For a column, the level that the others are compared with. The default is the first of a
        Categorical, or else the first in sorted order.
    load : Series, optional
        Each sample's total load, such as cells per gram. Changes are then absolute. Without it,
        they are relative to the typical taxon.

    Returns
    -------
    Effects
        Its `table` has a row for each taxon and term.

    Notes
    -----
    Each taxon's latent normal scores, which allow for depth and zeros, are regressed on the design.
    What all taxa share is removed by a robust regression across taxa. docs/methods/effects.md has
    the model.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> abundance = rng.lognormal(4, 0.7, (80, 20))
    >>> abundance[40:, 3] *= 4
    >>> arms = pd.DataFrame({"arm": ["control"] * 40 + ["treated"] * 40})
    >>> found = effects(rng.poisson(abundance), arms).selected
    >>> found[["taxon", "term", "log2_fold_change"]].round()
       taxon          term  log2_fold_change
    0      3  arm[treated]               2.0
    """
    if not isinstance(reference, Mapping | None):
        raise CotaxaError("Give reference as a column and its level: {'diagnosis': 'healthy'}.")
    fdr = Settings(fdr=fdr).fdr
    data = counts.data if isinstance(counts, Table) else counts
    frame = as_frame(data)
    design = Design.parse(data, covariates=covariates, subject=subject, group=group, time=time)
    loads = None if load is None else Design.parse(data, covariates=load).covariates.iloc[:, 0]
    return estimate_effects(prepare(frame, design, reference or {}, loads), fdr)


def estimate_effects(samples: Samples, fdr: float) -> Effects:
    return collect(samples, list(estimates(samples)), fdr)


def estimates(samples: Samples, *, tests_only: bool = False) -> Iterator[EffectEstimate]:
    """Each term's estimate. With `tests_only`, large changes are not refined, which saves time."""
    units = samples.units.labels
    for model in linear_models(samples.columns, units, samples.crossed, samples.nuisance):
        if model.contrasts:
            yield from _fit(samples, model, tests_only)


def _fit(samples: Samples, model: LinearModel, tests_only: bool) -> Iterator[EffectEstimate]:
    reads, scores, units = samples.reads, samples.scores, samples.units.labels
    values, loadings, largest = scores.values, loadings_of(scores), largest_change(reads)
    if model.main_effects:
        # Scores are curved in log abundance, so two main effects would pass for an interaction.
        additive = Regression(values, model.design[:, : model.main_effects], units)
        values = working_response(reads, scores, additive) * loadings
    regression = Regression(values, model.design, units)
    response = values if tests_only else working_response(reads, scores, regression) * loadings
    gradients = None if samples.load else residual_gradients(regression, loadings)
    for term, contrast in model.contrasts.items():
        if not regression.is_estimable(contrast):
            yield EffectEstimate(term, None, "")
            continue
        raw = regression.estimate(contrast, values)
        variance = regression.variance(contrast, regression.residuals)
        ratio = secant_ratio(raw, regression.estimate(contrast, response), variance.values)
        span = 2 * samples.columns[term.per].std() if term.per else 1
        slopes = np.maximum(loadings / ratio, np.abs(raw) * span / largest)
        adjusted = Adjusted(raw, variance, "sparse")
        if gradients is not None:
            adjusted = remove_background(regression, contrast, slopes / span, gradients)
        pattern = "" if samples.load else adjusted.kind
        yield EffectEstimate(term, _in_log2(adjusted, 1 / slopes / np.log(2)), pattern)


def _in_log2(adjusted: Adjusted, per_score: Array) -> pd.DataFrame:
    variance, freedom = adjusted.variance
    change, error = adjusted.changes * per_score, np.sqrt(variance) * per_score
    reach = stdtrit(freedom, (1 + CONFIDENCE) / 2) * error
    columns = {
        "log2_fold_change": change,
        "ci_low": change - reach,
        "ci_high": change + reach,
        "standard_error": error,
        "p": adjusted.p,
    }
    return pd.DataFrame(columns)
