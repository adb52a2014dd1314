"""Each taxon's abundance by group and over time, in summaries that name no sample or subject."""

import numpy as np
import pandas as pd

from cotaxa.analyses.community.composition import grouping, in_stretches
from cotaxa.analyses.section import Profiles
from cotaxa.study.dataset import Dataset
from cotaxa.study.design import Design

MOST_COURSES = 6
"""More groups than this share one line."""


def profiles(dataset: Dataset) -> Profiles:
    """By the grouping and the stretches of time of the community's stacked bars."""
    table, design = dataset.table, dataset.design
    totals = table.data.sum(axis=1)
    shares = table.data.div(totals.where(totals > 0), axis=0).set_axis(design.samples)
    shares = shares[totals.to_numpy() > 0]
    group, time = _group(design), design.time
    means = prevalences = pd.DataFrame(index=shares.columns)
    sizes, lines = {}, {"All samples": shares}
    if group is not None:
        levels = in_stretches(group, design).set_axis(design.samples)
        parts = {str(level): own for level, own in shares.groupby(levels, observed=True)}
        sizes = {level: len(own) for level, own in parts.items()}
        means = pd.DataFrame({level: own.mean() for level, own in parts.items()})
        prevalences = pd.DataFrame({level: (own > 0).mean() for level, own in parts.items()})
        lines = parts if len(parts) <= MOST_COURSES else lines
    visits, courses = {}, {}
    if time is not None and time.nunique() > 1 and time.name not in design.found:
        stretches = in_stretches(time, design).set_axis(design.samples)
        places = time.set_axis(design.samples).groupby(stretches, observed=True).mean()
        visits = {str(visit): float(place) for visit, place in places.items()}
        courses = {
            name: own.groupby(stretches, observed=True).mean().reindex(places.index).T
            for name, own in lines.items()
        }
    group_name, time_name = ("" if each is None else str(each.name) for each in (group, time))
    return Profiles(group_name, sizes, means, prevalences, time_name, visits, courses)


def _group(design: Design) -> pd.Series | None:
    """None if it is the time, which has its own chart, or if its values stand for subjects."""
    column = grouping(design)
    if column is None or (design.time is not None and column.name == design.time.name):
        return None
    levels = np.asarray(in_stretches(column, design).cat.codes)
    subjects = pd.Series(design.subjects)[levels >= 0].groupby(levels[levels >= 0]).nunique()
    return column if subjects.max() > 1 and column.name not in design.clusters else None
