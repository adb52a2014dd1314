"""Selecting edges by the chance of a wrong sign, with a prior for each kind of pair."""

import numpy as np
import pandas as pd

from cotaxa.analyses.multiple_testing import p_values, sign_q_values
from cotaxa.arrays import Array, IntArray
from cotaxa.latent.dependence.partial import pairs
from cotaxa.tables.lineages import RANKS, clades, names_nothing

KINSHIP = ("family", "genus")


def pair_q_values(z: Array, lineages: pd.Series) -> Array:
    """Taxa of one genus have a prior of their own, and so have those of one family.

    No kind depends on `z`, so a wrong taxonomy costs only a little power.
    """
    first, second = pairs(len(lineages))
    kinds = np.zeros(z.size, np.int8)
    for kind, rank in enumerate(KINSHIP, start=1):
        clade = _clades(lineages, RANKS.index(rank))
        kinds[(clade[first] == clade[second]) & (clade[first] >= 0)] = kind
    return sign_q_values(z, kinds)


def tested(rows: pd.DataFrame, z: Array, q: Array, fdr: float) -> pd.DataFrame:
    """`rows` with the columns `z`, `p`, `q` and `selected`, the strongest evidence first."""
    rows = rows.assign(z=z, p=p_values(z), q=q, selected=q <= fdr)
    return rows.iloc[np.lexsort((-np.abs(z), q))].reset_index(drop=True)


def _clades(lineages: pd.Series, level: int) -> IntArray:
    """A number for each taxon's named clade at this level, or -1."""

    def name(lineage: str) -> str | None:
        names = (each.name for each in clades(lineage) if each.level == level)
        return next((each for each in names if not names_nothing(each)), None)

    return np.asarray(pd.factorize(lineages.map(name))[0])
