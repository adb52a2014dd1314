"""How subjects move between community types from one visit to the next."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from cotaxa.latent.time.visits import Visits, series_of
from cotaxa.study.design import Design
from cotaxa.study.times import duration


class Moves(NamedTuple):
    table: pd.DataFrame
    """For each `from_cluster` and `to_cluster`: the `steps`, their `share` of all steps from that
    cluster, and the number of `subjects` that took one."""
    lag: str
    """The median time between visits, in words."""

    @property
    def staying(self) -> float:
        """The share of steps that end in the type in which they began."""
        rows = self.table
        same = rows["from_cluster"] == rows["to_cluster"]
        return float(rows["steps"][same].sum() / rows["steps"].sum())

    @property
    def by_chance(self) -> float:
        """That share, if the next type did not depend on the last."""
        ends = ("from_cluster", "to_cluster")
        leaving, arriving = (self.table.groupby(end)["steps"].sum() for end in ends)
        return float(leaving @ arriving / leaving.sum() ** 2)


def find_moves(assignments: pd.DataFrame, design: Design) -> Moves | None:
    """None without two types, or without a visit that follows another.

    Samples of one visit get the type that they are likeliest to have on average.
    """
    chances = assignments.filter(regex=r"^probability_\d+$").to_numpy()
    if design.time is None or chances.shape[1] < 2:
        return None
    known = design.time.notna().to_numpy() & np.isfinite(chances).all(axis=1)
    if not known.any():
        return None
    visits = Visits.of(series_of(design.subject, known.size)[known], design.time.to_numpy()[known])
    if not visits.follows.any() or visits.crowded:
        return None
    types = visits.pool(chances[known]).argmax(axis=1) + 1
    ends = {"from_cluster": np.roll(types, 1), "to_cluster": types}
    steps = pd.DataFrame({**ends, "subject": visits.subjects})[visits.follows]
    every = pd.MultiIndex.from_product([range(1, chances.shape[1] + 1)] * 2, names=list(ends))
    table = steps.groupby(list(ends))["subject"].agg(steps="size", subjects="nunique")
    table = table.reindex(every, fill_value=0).reset_index()
    table.insert(
        3, "share", table["steps"] / table.groupby("from_cluster")["steps"].transform("sum")
    )
    return Moves(table, duration(visits.lag, design.time_unit, str(design.time.name)))
