"""The mean shares of the largest clades, in each group of samples."""

import numpy as np
import pandas as pd
from scipy import sparse

from cotaxa.study.design import Design
from cotaxa.tables.lineages import GENUS, RANKS, clades, names_nothing
from cotaxa.tables.table import Table

MOST_CLADES = 11
COVERED = 0.8
"""Of the reads, by the clades that are shown."""
MOST_LEVELS = 20
STRETCHES = 6
OTHER = "All others"


def grouping(design: Design) -> pd.Series | None:
    """The column by which to show the samples: the first of a few categories, or else any."""
    columns = design.columns.drop(columns=list(design.found), errors="ignore")
    varying = [column for _, column in columns.items() if column.nunique() > 1]
    few = [each for each in varying if each.dtype == "category" and each.nunique() <= MOST_LEVELS]
    return next(iter(few + [each for each in varying if each.dtype != "category"]), None)


def in_stretches(column: pd.Series, design: Design) -> pd.Series:
    """Numbers as categories: each value if there are few, or else ranges of equally many."""
    if column.dtype == "category":
        return column
    is_few = column.nunique() <= 2 * STRETCHES
    parts = column if is_few else pd.qcut(column, STRETCHES, labels=False, duplicates="drop")
    typed = design.visits if design.time is not None and column.name == design.time.name else {}
    names = {
        part: " to ".join(dict.fromkeys(typed.get(each, f"{each:.6g}") for each in ends))
        for part, ends in column.groupby(parts).agg(["min", "max"]).iterrows()
    }
    return parts.map(names).astype(pd.CategoricalDtype(pd.unique(pd.Series(names))))


def composition(table: Table, design: Design) -> pd.DataFrame:
    """For each `level` of the `grouping` and each `visit`, the `mean_share` of each `clade`."""
    totals = table.matrix.sum(axis=1)
    shares = sparse.diags_array(1 / np.where(totals > 0, totals, np.inf)) @ table.matrix
    rank, names = _clades(table, pd.Series(shares.sum(axis=0), table.taxon_ids))
    sums = pd.DataFrame(shares @ pd.get_dummies(names, dtype=float).to_numpy(), design.samples)
    keys = pd.DataFrame({"level": "", "visit": ""}, design.samples)
    if (column := grouping(design)) is not None:
        keys["level"] = in_stretches(column, design)
        if design.time is not None and design.time.name != column.name:
            keys["visit"] = in_stretches(design.time, design)
    by = [each[totals > 0] for _, each in keys.items()]
    groups = sums[totals > 0].set_axis(names.cat.categories, axis=1).groupby(by, observed=True)
    rows = [
        (level, visit, len(own), rank, clade, share)
        for (level, visit), own in groups
        for clade, share in own.mean().items()
    ]
    return pd.DataFrame(rows, columns=["level", "visit", "samples", "rank", "clade", "mean_share"])


def _clades(table: Table, sizes: pd.Series) -> tuple[str, pd.Series]:
    """The lowest rank at which a few named clades hold most reads, and each taxon's clade."""
    lineages = [{each.level: each.name for each in clades(own)} for own in table.taxa["lineage"]]
    choices = {"taxon": table.labels}
    for level in range(GENUS, 0, -1):
        names = pd.Series([each.get(level, "") for each in lineages], table.taxon_ids)
        choices[RANKS[level]] = names.mask(names.map(names_nothing)).str.replace("_", " ")
    largest = {
        rank: sizes.groupby(names.mask(names == OTHER)).sum().nlargest(MOST_CLADES)
        for rank, names in choices.items()
    }
    rank = max(largest, key=lambda rank: min(largest[rank].sum() / sizes.sum(), COVERED))
    names = choices[rank].where(choices[rank].isin(largest[rank].index), OTHER)
    order = pd.CategoricalDtype([*largest[rank].index, OTHER])
    return rank, names.astype(order).cat.remove_unused_categories()
