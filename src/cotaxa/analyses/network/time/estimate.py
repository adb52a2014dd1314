"""The model of a series, fitted to the scores that the network of all samples was fitted to."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from cotaxa.analyses.multiple_testing import ranked
from cotaxa.analyses.network import Settings
from cotaxa.analyses.network.fitted import Estimate, FittedSamples, Split, refit
from cotaxa.analyses.network.result import DYNAMICS_COLUMNS, LAGGED_COLUMNS, TimeSeries
from cotaxa.analyses.network.samples import adjusted_for
from cotaxa.analyses.network.time.design import SeriesDesign
from cotaxa.analyses.network.time.trajectories import trajectories
from cotaxa.arrays import Array
from cotaxa.errors import CotaxaError
from cotaxa.latent.model import LatentFit, fit_latent
from cotaxa.latent.observations import FEWEST_SAMPLES, Observations
from cotaxa.latent.partial import Z_95
from cotaxa.latent.time.visits import Visits, series_of
from cotaxa.latent.series_lags import Lags
from cotaxa.latent.time.model import FEWEST_LAGGED_STEPS, Series
from cotaxa.seeds import rng_for
from cotaxa.study.columns import regressors

FEWEST_STEPS = 15
NO_LAGS = (
    f"It needs at least {FEWEST_LAGGED_STEPS} visits that are a subject's third or later, besides "
    "those that the trend uses up."
)


class TimeEstimate(NamedTuple):
    series: TimeSeries
    """All but its `networks`."""
    levels: dict[str, tuple[Estimate, list[Split]]]
    """What those are made from."""


def fit_time(
    every: Observations, whole: FittedSamples, settings: Settings, seed: int
) -> TimeEstimate:
    design, taxa = whole.estimate.design, whole.estimate.taxa
    assert isinstance(design, SeriesDesign)
    assert design.time is not None
    visits = Visits.of(series_of(design.subject, len(design.samples)), design.time.to_numpy())
    gaps = visits.gaps[visits.follows] * visits.lag
    found = TimeSeries(
        column=str(design.time.name),
        unit=design.time_unit,
        lag=visits.lag,
        subjects=visits.sizes.size,
        samples=len(design.samples),
        visits=visits.times.size,
        crowded=visits.crowded,
        gaps=tuple(np.quantile(gaps, [0.1, 0.9], method="nearest")) if gaps.size else (np.nan,) * 2,
        lagged=pd.DataFrame(columns=LAGGED_COLUMNS).astype({"selected": bool}),
        dynamics=pd.DataFrame(columns=DYNAMICS_COLUMNS),
        trajectories=trajectories(every, taxa),
    )
    covariates = design.without_own(adjusted_for(design))
    groups = np.zeros(visits.times.size, np.int64)
    if design.group is not None:
        groups[visits.of_sample] = design.group.cat.codes + 1
    trend, terms = visits.trend(groups), visits.pool(regressors(covariates))
    if (steps := visits.steps_left(np.column_stack([trend, terms]))) < FEWEST_STEPS:
        reason = (
            f"It needs {FEWEST_STEPS} visits that follow another of the same subject, besides "
            f"those that the trend and the covariates use up, and there are {steps}."
        )
        skipped = dict.fromkeys(("within", "between", "lagged"), reason)
        return TimeEstimate(replace(found, skipped=skipped), {})

    series = Series.fit(whole.scores, visits, trend, terms)
    gradients = None if settings.gradients == "auto" else settings.gradients
    innovations, loadings, lags = series.within(_at_most(gradients, steps))
    persistence, between_share = series.persistence_and_share()
    dynamics = taxa, persistence, between_share, series.trend_share
    found = replace(
        found, dynamics=pd.DataFrame(dict(zip(DYNAMICS_COLUMNS, dynamics, strict=True)))
    )
    skipped, levels = {}, {}

    def add(name: str, latent: LatentFit, causes: pd.DataFrame) -> None:
        fitted = refit(whole, latent, causes)
        # The two networks share the splits of one, so that together they cost as much.
        draws = [rng_for(seed, "network", name, n) for n in range(-(-settings.splits // 2))]
        levels[name] = fitted.estimate, [fitted.split(rng, settings.fdr) for rng in draws]

    add("within", fit_latent(innovations, loadings), design.covariates)
    if lags is None:
        skipped["lagged"] = NO_LAGS
    else:
        found = replace(found, lagged=_lagged(lags, taxa, settings.fdr))
    by_subject = covariates.groupby(visits.subjects[visits.of_sample])
    steady = covariates.columns[(by_subject.nunique() == 1).all()]
    try:
        if found.subjects < FEWEST_SAMPLES:
            raise CotaxaError(f"It needs at least {FEWEST_SAMPLES} subjects.")
        rows = np.unique(visits.subjects[visits.of_sample], return_index=True)[1]
        residuals = series.between(regressors(covariates[steady].iloc[rows]))
    except CotaxaError as error:
        skipped["between"] = str(error)
    else:
        add("between", fit_latent(residuals, _at_most(gradients, len(rows))), covariates[steady])
    return TimeEstimate(replace(found, skipped=skipped), levels)


def _at_most(gradients: int | None, rows: int) -> int | None:
    return None if gradients is None else min(gradients, rows // 6)


def _lagged(lags: Lags, taxa: pd.Index, fdr: float) -> pd.DataFrame:
    each = ~np.eye(len(taxa), dtype=bool)
    target, source = np.nonzero(each)
    coefficient: Array = lags.coefficients[each]
    error = lags.standard_errors[each]
    rows = pd.DataFrame(
        {
            "source": taxa[source],
            "target": taxa[target],
            "coefficient": coefficient,
            "ci_low": coefficient - Z_95 * error,
            "ci_high": coefficient + Z_95 * error,
        }
    )
    return ranked(rows, coefficient / error, fdr)[list(LAGGED_COLUMNS)]
