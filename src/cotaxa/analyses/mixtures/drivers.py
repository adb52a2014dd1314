"""What marks each type: the drivers, the contrasts, and its description in `clusters.tsv`."""

from itertools import combinations

import numpy as np
import pandas as pd

from cotaxa.analyses.lists import series
from cotaxa.arrays import Array
from cotaxa.families.composition import closure
from cotaxa.families.counts.mixture.model import DMMixture
from cotaxa.tables.table import Table

NAMED_TAXA = 3
_CONTRAST_COLUMNS = ["cluster_a", "cluster_b", "taxon", "label", "contrast", "share_a", "share_b"]


def driver_table(mixture: DMMixture, memberships: Array, table: Table) -> pd.DataFrame:
    """Each taxon in each cluster against the other samples, the greatest contrast first.

    The contrast is the difference in the mean square root of the share, which gives rare taxa a
    voice without letting them rule.
    """
    shares = closure(table.data)
    inside, outside = closure(memberships.T + 1e-12), closure(1 - memberships.T + 1e-12)
    rows = pd.DataFrame(
        {
            "cluster": np.repeat(np.arange(1, mixture.k + 1), len(mixture.taxa)),
            "taxon": np.tile(table.taxon_ids, mixture.k),
            "label": np.tile(table.labels, mixture.k),
            "contrast": ((inside - outside) @ np.sqrt(shares)).ravel(),
            "share": (inside @ shares).ravel(),
            "share_elsewhere": (outside @ shares).ravel(),
            "prevalence": (inside @ (shares > 0)).ravel(),
            "prevalence_elsewhere": (outside @ (shares > 0)).ravel(),
            "alpha": mixture.alpha.ravel(),
        }
    )
    if mixture.k == 1:
        rows[["contrast", "share_elsewhere", "prevalence_elsewhere"]] = np.nan
    order = np.lexsort((-rows["share"], -rows["contrast"].abs().fillna(0), rows["cluster"]))
    return rows.iloc[order].reset_index(drop=True)


def contrast_table(memberships: Array, table: Table) -> pd.DataFrame:
    """Each taxon between every two types, with the greatest contrast of a pair first."""
    shares, weights = closure(table.data), closure(memberships.T + 1e-12)
    means, roots = weights @ shares, weights @ np.sqrt(shares)
    pairs = []
    for a, b in combinations(range(len(weights)), 2):
        names = a + 1, b + 1, table.taxon_ids, table.labels.to_numpy()
        columns = *names, roots[a] - roots[b], means[a], means[b]
        rows = pd.DataFrame(dict(zip(_CONTRAST_COLUMNS, columns, strict=True)))
        pairs.append(rows.sort_values("contrast", key=abs, ascending=False, kind="stable"))
    return pd.concat(pairs or [pd.DataFrame(columns=_CONTRAST_COLUMNS)], ignore_index=True)


def describe(drivers: pd.DataFrame, table: Table) -> list[str]:
    """For each type, a sentence on its most abundant taxa, and one on what sets it apart."""
    descriptions = []
    for number, rows in drivers.groupby("cluster"):
        named = classified(rows, table)
        leading = (
            f"{table.display(row.taxon)} ({percent(row.share)})"
            for row in named.nlargest(2, "share").itertuples()
        )
        traits = series(
            f"{'more' if row.contrast > 0 else 'less'} {table.display(row.taxon)} "
            f"({percent(row.share)} against {percent(row.share_elsewhere)})"
            for row in named.dropna(subset="contrast").head(NAMED_TAXA).itertuples()
        )
        descriptions.append(
            f"Type {number} is led by {series(leading)}, and a sample has about "
            f"{rows['prevalence'].sum():.0f} of the {len(rows):,} taxa."
            + f" Beside the other samples, it has {traits}."
            * bool(traits)
        )
    return descriptions


def classified(rows: pd.DataFrame, table: Table) -> pd.DataFrame:
    """The rows whose `taxon` has a name, if any has."""
    named = rows[~table.unclassified[rows["taxon"]].to_numpy()]
    return named if len(named) else rows


def percent(share: float) -> str:
    """Every sample has some weight in every type, so a type without reads still has a trace.

    >>> percent(0.25), percent(0.00123), percent(1.3e-8)
    ('25%', '0.12%', 'under 0.001%')
    """
    if share < 1e-5:
        return "under 0.001%"
    return f"{share:.0%}" if share >= 0.1 else f"{100 * share:.2g}%"
