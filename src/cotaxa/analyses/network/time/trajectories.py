"""Each taxon's relative abundance over time, by group and stretch of time."""

import pandas as pd

from cotaxa.analyses.network.samples import MOST_GROUPS
from cotaxa.latent.observations import FEWEST_SUBJECTS, Observations

MOST_STRETCHES = 40
FEWEST_STRETCHES = 4
FEWEST = 15
FEWEST_OF_ONE = 5
"""Samples in a stretch of time: of a cohort, and of one subject."""


def trajectories(every: Observations, taxa: pd.Index) -> pd.DataFrame:
    """A series is a group's samples, or one of a few subjects by number, or all samples."""
    design = every.design
    few = design.subject is None or design.subject.nunique() < FEWEST_SUBJECTS
    assert design.time is not None
    times = design.time.reset_index(drop=True)
    series = pd.Series("all", times.index)
    if few and design.subject is not None and design.subject.nunique() > 1:
        series = "series " + pd.Series(design.subject.cat.codes.to_numpy() + 1).astype(str)
    elif design.group is not None and design.group.nunique() <= MOST_GROUPS:
        series = design.group.astype(object).reset_index(drop=True)
    stretches = times.groupby(series).transform(_stretches, FEWEST_OF_ONE if few else FEWEST)
    keys = [series.rename("series"), stretches.rename("stretch")]
    shares = pd.DataFrame(every.shares(), columns=every.taxa)
    grouped = shares[taxa].groupby(keys)
    summaries = {"mean": grouped.mean(), "low": grouped.quantile(0.25)}
    summaries |= {"median": grouped.median(), "high": grouped.quantile(0.75)}
    about = times.groupby(keys).agg(time="median", samples="size").reset_index(level="series")
    rows = pd.DataFrame({"taxon": taxa}).merge(about, how="cross")
    return rows.assign(**{name: each.to_numpy().T.ravel() for name, each in summaries.items()})


def _stretches(times: pd.Series, fewest: int) -> pd.Series:
    """Number runs of neighbouring times, each as short as gives it enough samples."""
    needed = max(min(fewest, len(times) // FEWEST_STRETCHES), len(times) / MOST_STRETCHES)
    numbers, number, held = {}, 0, 0
    for time, samples in times.value_counts().sort_index().items():
        numbers[time], held = number, held + samples
        if held >= needed:
            number, held = number + 1, 0
    return times.map(numbers).clip(upper=number - 1)
