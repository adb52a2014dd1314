"""The sets of samples that get a network, and what each is adjusted for."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from cotaxa.arrays import Array, IntArray
from cotaxa.latent.observations import FEWEST_SUBJECTS, Observations, TooSmallError
from cotaxa.latent.residuals import Residuals
from cotaxa.latent.scores import latent_scores
from cotaxa.latent.time.visits import Visits, series_of
from cotaxa.study.columns import is_curve, regressors
from cotaxa.study.design import Design
from cotaxa.study.subjects import numbered

PURPOSE = "A network"
FEWEST_GROUP_SAMPLES = 20
MOST_GROUPS = 12


@dataclass(frozen=True, eq=False)
class _BySamples(Design):
    """A design whose samples are counted, and not its subjects: those are few, or were found."""

    @classmethod
    def of(cls, design: Design) -> Self:
        return cls(**{part.name: getattr(design, part.name) for part in fields(design)})

    @cached_property
    def subjects(self) -> IntArray:
        return np.arange(len(self.samples))

    @cached_property
    def units(self) -> IntArray:
        is_one_series = self.time is not None and self.subject is None
        return np.zeros_like(self.subjects) if is_one_series else super().units


class Scored(NamedTuple):
    """The usable samples and taxa of one network."""

    design: Design
    taxa: pd.DataFrame
    """By taxon: `lineage`, mean relative `abundance`, `prevalence` and `unclassified`."""
    set_aside: pd.DataFrame
    depths: dict[str, Array]
    """As `Observations.depths` gives them. Proportions have none."""
    residuals: Residuals

    @classmethod
    def of(cls, samples: Observations, about: pd.DataFrame) -> Self:
        """`about` has each taxon's `lineage` and `unclassified` flag."""
        reads, taxa, design, set_aside = usable = samples.usable(PURPOSE)
        scores = latent_scores(reads, samples.table_numbers(taxa))
        sequence = None
        if design.time is not None:
            visits = visits_of(design)
            sequence = visits.sequence[visits.of_sample]
        residuals = Residuals(scores, regressors(adjusted_for(design)), levels_of(design), sequence)
        columns = {
            "lineage": about["lineage"],
            "abundance": samples.shares().mean(axis=0),
            "prevalence": (samples.values > 0).mean(axis=0),
            "unclassified": about["unclassified"],
        }
        about = pd.DataFrame(columns, samples.taxa).loc[taxa]
        return cls(design, about, set_aside, samples.depths(usable), residuals)

    @property
    def covariates(self) -> pd.DataFrame:
        return adjusted_for(self.design)


def observe(
    counts: pd.DataFrame, design: Design, tables: pd.Series | None = None
) -> tuple[Observations, list[str]]:
    """The samples of the whole network, and notes on how the design was used."""
    if design.subject is not None and design.subject.name in design.found:
        design = _BySamples.of(design)
    every = Observations.of(counts, design if design.time is None else _in_time(design), tables)
    design = every.design
    notes = [
        f"{count:,} {'sample was' if count == 1 else 'samples were'} left out for lack of {what}."
        for what, count in every.left_out["lacks"].value_counts(sort=False).items()
    ]
    notes += [_use_of(column) for _, column in design.covariates.items()]
    if design.subject is not None and (unnamed := design.subject.isna().sum()):
        notes.append(f"Samples without a subject ({unnamed}) each count as their own.")
    design = replace(design, covariates=design.covariates.loc[:, design.covariates.nunique() > 1])
    if (group := design.group) is not None:
        name, levels = repr(group.name), group.nunique()
        if levels < 2 or levels > max(len(group) / 4, 2):
            design = replace(design, group=None)
            notes.append(
                f"The group column {name} has {levels} different value{'s' * (levels != 1)} in "
                f"{len(group)} samples, so it is not used for networks."
            )
        else:
            notes.append(f"The network of all samples is adjusted for the group, {name}.")
            if lacking := group.isna().sum():
                notes.append(
                    f"Samples without a value of {name} ({lacking}) are in that network only."
                )
    return replace(every, design=design), notes


def group_sizes(design: Design) -> pd.Series:
    """The number of samples in each group, the largest first."""
    if design.group is None:
        return pd.Series(dtype="int64")
    sizes = design.group.astype(object).value_counts().sort_index()
    return sizes.sort_values(ascending=False, kind="stable")


def one_group(every: Observations, name: str, taxa: pd.Index) -> Observations:
    """One group's samples of these `taxa`. Raises `TooSmallError` if it gets no network."""
    assert every.design.group is not None
    sizes = group_sizes(every.design)
    if sizes[name] < FEWEST_GROUP_SAMPLES:
        raise TooSmallError(f"A group needs at least {FEWEST_GROUP_SAMPLES} samples.")
    if name not in sizes.index[:MOST_GROUPS]:
        raise TooSmallError(f"Only the {MOST_GROUPS} largest groups get a network.")
    own = every.take((every.design.group == name).to_numpy())
    kept = own.taxa.isin(taxa)
    own = replace(own, values=own.values[:, kept], taxa=own.taxa[kept])
    tables = None if own.tables is None else own.tables[kept]
    return replace(own, design=replace(own.design, group=None), tables=tables)


def levels_of(design: Design) -> tuple[IntArray, ...]:
    """Each sample's cluster at each level of grouping, the finest first."""
    levels = [numbered(level) for _, level in design.clusters.items()]
    return tuple(reversed(levels))


def visits_of(design: Design) -> Visits:
    assert design.time is not None
    return Visits.of(series_of(design.subject, len(design.samples)), design.time.to_numpy())


def adjusted_for(design: Design) -> pd.DataFrame:
    """The covariates, and the group as one more, in which having none is a level."""
    if design.group is None or design.group.name in design.covariates.columns:
        return design.covariates
    columns = design.covariates.copy()
    columns[design.group.name] = design.group.astype(object).fillna("").to_numpy()
    return columns


def _in_time(design: Design) -> Design:
    """Time is one of the covariates, so that a shared trend makes no edge in any network.

    Subjects that are too few to be the independent units are a covariate too.
    """
    assert design.time is not None
    covariates, subject = design.covariates.copy(), design.subject
    covariates[design.time.name] = design.time.array
    if subject is not None and subject.nunique() >= FEWEST_SUBJECTS:
        return replace(design, covariates=covariates)
    if subject is not None and subject.nunique() > 1:
        covariates[subject.name] = subject.array
    return _BySamples.of(replace(design, covariates=covariates))


def _use_of(column: pd.Series) -> str:
    if column.nunique() < 2:
        return f"The covariate {column.name!r} is constant, so there was nothing to adjust for."
    form = "a number, by a smooth curve" if is_curve(column) else f"{column.nunique()} categories"
    return f"The covariate {column.name!r} was adjusted for as {form}."
