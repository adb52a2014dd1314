"""The samples, columns and scores from which effects are estimated."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cotaxa.analyses.effects.terms import typed
from cotaxa.analyses.effects.units import Units, independent_units
from cotaxa.arrays import Array
from cotaxa.errors import CotaxaError
from cotaxa.latent.observations import FEWEST_SUBJECTS, Observations
from cotaxa.latent.scores import Scores, latent_scores, scores_given
from cotaxa.study.design import Design

PURPOSE = "Estimating effects"
MOST_TAXA = 50_000
MOST_CYCLES = 50


class NothingTestedError(CotaxaError):
    """The design leaves no term that can be tested."""


@dataclass(frozen=True)
class Samples:
    reads: Array
    scores: Scores
    taxa: pd.Index
    columns: pd.DataFrame
    """The group, the covariates and time, without those that are constant."""
    crossed: tuple[str, str] | None
    """The names of the group and the time whose interaction is a term."""
    nuisance: Array
    """In every model and in no term: the intercept, or one for each of a very few subjects."""
    units: Units
    load: str
    """The name of the load's column, if changes are absolute."""
    constant: list[str]
    set_aside: pd.DataFrame
    left_out: pd.DataFrame


def prepare(
    counts: pd.DataFrame,
    design: Design,
    reference: Mapping[str, object],
    load: pd.Series | None = None,
) -> Samples:
    """Raises `TooSmallError` if too few samples or taxa are left."""
    columns = typed(design_columns(design), reference)
    if load is not None:
        columns[f"{load.name} (the load)"] = checked_load(load)
    # Changes within a very few subjects can still be told, so these are no limit here.
    is_few = design.subject is not None and design.n_subjects < FEWEST_SUBJECTS
    subject, held = (None, design.subject) if is_few else (design.subject, None)
    every = Observations.of(
        counts, replace(design, covariates=columns, subject=subject, group=held)
    )
    usable = every.usable(PURPOSE, MOST_TAXA)
    reads, design = usable.reads, usable.design
    columns, nuisance = design.covariates, np.ones((len(reads), 1))
    if is_few:
        design = replace(design, subject=design.group)
        nuisance = np.eye(design.n_subjects)[design.subjects]
    if load is None:
        scores = latent_scores(reads)
    else:
        columns, loads = columns.iloc[:, :-1], columns.iloc[:, -1].to_numpy()
        scores = scores_given(reads, np.log(reads.sum(axis=1) / loads)[:, None])

    units = independent_units(replace(design, covariates=columns), scores.values)
    varies = columns.nunique() > 1
    groups = [str(name) for name in columns.loc[:, varies].select_dtypes("category")]
    time = None if design.time is None else str(design.time.name)
    is_crossed = groups and time and time not in groups and varies[time]
    return Samples(
        reads,
        scores,
        usable.taxa,
        columns.loc[:, varies],
        (groups[0], str(time)) if is_crossed and not is_few and units.kind != "stretches" else None,
        nuisance,
        units,
        "" if load is None else str(load.name),
        list(columns.columns[~varies]),
        usable.set_aside,
        every.left_out,
    )


def design_columns(design: Design) -> pd.DataFrame:
    """The group, time and the covariates. A column that has two of these parts keeps the first."""
    parts = [part for part in (design.group, design.time) if part is not None]
    columns: dict[str, object] = {}
    for part in (*parts, *(column for _, column in design.covariates.items())):
        columns.setdefault(str(part.name), part.array)
    if not columns:
        raise NothingTestedError("There is nothing to compare. Give covariates, a group or a time.")
    return pd.DataFrame(columns, index=design.samples)


def checked_load(load: pd.Series) -> Array:
    """Loads differ severalfold. Their logarithms, and cycles of qPCR, are small and alike."""
    if load.dtype == "category" or (load <= 0).any() or load.isna().all():
        raise CotaxaError(
            f"The load {load.name!r} must hold numbers above 0, such as cells per gram, and not "
            "their logarithms. Leave a cell empty if its load is unknown."
        )
    low, high = load.quantile([0.1, 0.9])
    if load.min() >= 1 and load.max() <= MOST_CYCLES and low < high < 3 * low:
        raise CotaxaError(
            f"The load {load.name!r} lies between {load.min():.3g} and {load.max():.3g}, as "
            "logarithms or Ct values do. Give the amount itself, such as cells per gram: 10^x for "
            "log10 values, and 2^-Ct for Ct values. If it is the amount, give it in a smaller unit."
        )
    return np.asarray(load)
