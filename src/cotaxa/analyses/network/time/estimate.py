"""The model of a series, fitted to the scores that the network of all samples was fitted to."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from cotaxa.analyses.multiple_testing import sign_q_values
from cotaxa.analyses.network import Settings
from cotaxa.analyses.network.fitted import Estimate, Fitted, Split
from cotaxa.analyses.network.result import DYNAMICS_COLUMNS, LAGGED_COLUMNS, TimeSeries
from cotaxa.analyses.network.samples import Scored, levels_of, visits_of
from cotaxa.analyses.network.selection import tested
from cotaxa.analyses.network.time.trajectories import trajectories
from cotaxa.arrays import IntArray
from cotaxa.errors import CotaxaError
from cotaxa.latent.dependence.model import Dependence
from cotaxa.latent.dependence.partial import Z_95
from cotaxa.latent.observations import FEWEST_SAMPLES, Observations
from cotaxa.latent.residuals import Residuals
from cotaxa.latent.time.lags import Lags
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


def fit_time(every: Observations, whole: Scored, settings: Settings, seed: int) -> TimeEstimate:
    design, taxa = whole.design, whole.taxa.index
    assert design.time is not None
    visits = visits_of(design)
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
    own = [part.name for part in (design.time, design.subject) if part is not None]
    covariates = whole.covariates.drop(columns=own, errors="ignore")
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

    series = Series.fit(whole.residuals.scores, visits, trend, terms)
    innovations, lags = series.within(settings.given_gradients)
    persistence, between_share = series.persistence_and_share()
    dynamics = taxa, persistence, between_share, series.trend_share
    found = replace(
        found, dynamics=pd.DataFrame(dict(zip(DYNAMICS_COLUMNS, dynamics, strict=True)))
    )
    skipped, levels = {}, {}

    def add(name: str, residuals: Residuals, units: IntArray, causes: pd.DataFrame) -> None:
        dependence = Dependence.fit(residuals, settings.given_gradients)
        fitted = Fitted.of(dependence, whole.taxa, whole.set_aside, units, causes)
        draws = [rng_for(seed, "network", name, number) for number in range(settings.splits)]
        levels[name] = fitted.estimate, [fitted.split(rng, settings.fdr) for rng in draws]

    units = np.unique(visits.subjects[visits.follows], return_inverse=True)[1]
    add("within", innovations, units, pd.DataFrame(index=range(units.size)))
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
        subjects, lasting = design.take(rows), covariates[steady].iloc[rows].reset_index(drop=True)
        residuals = series.between(regressors(lasting), levels_of(subjects))
    except CotaxaError as error:
        skipped["between"] = str(error)
    else:
        add("between", residuals, subjects.units, lasting)
    return TimeEstimate(replace(found, skipped=skipped), levels)


def _lagged(lags: Lags, taxa: pd.Index, fdr: float) -> pd.DataFrame:
    each = ~np.eye(len(taxa), dtype=bool)
    target, source = np.nonzero(each)
    coefficient, error = lags.coefficients[each], lags.standard_errors[each]
    rows = pd.DataFrame(
        {
            "source": taxa[source],
            "target": taxa[target],
            "coefficient": coefficient,
            "ci_low": coefficient - Z_95 * error,
            "ci_high": coefficient + Z_95 * error,
        }
    )
    z = coefficient / error
    return tested(rows, z, sign_q_values(z), fdr)[list(LAGGED_COLUMNS)]
