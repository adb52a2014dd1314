"""The compositions that are taken from a table: all of it, or a few taxa and the rest."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from cotaxa.arrays import IntArray
from cotaxa.errors import CotaxaError
from cotaxa.families.base import Model, Support
from cotaxa.families.composition import with_pseudocount
from cotaxa.families.draws import KendallTau
from cotaxa.tables.table import Table

Focus: TypeAlias = Sequence[str | int] | Mapping[str, Sequence[str | int]] | None

WHOLE = "whole"
REST = "rest"


@dataclass(frozen=True, eq=False)
class FamilyFit:
    """One family on one composition: a `model`, or why it failed, or why it was skipped."""

    family: str
    model: Model | None = None
    failure: str = ""
    skipped: str = ""
    note: str = ""
    """What of the study's design a latent copula had to leave out."""
    pseudocount: float = 0.0
    loglik: float = np.nan
    measure: str = ""
    mass_outside: float | None = None
    """For a copula, the mass that truncation to the simplex removed."""
    tau: KendallTau | None = None


@dataclass(frozen=True, eq=False)
class Composition:
    name: str
    data: pd.DataFrame
    """Counts or shares of the samples that are not empty. The remainder is the last column."""
    kind: Literal["counts", "proportions"]
    pseudocount: float
    """What the families without zeros add to every cell of `data`: 0 if it has no zero."""
    labels: dict[str, str]
    displays: dict[str, str]
    fits: dict[str, FamilyFit] = field(default_factory=dict)

    @property
    def depths(self) -> IntArray | None:
        return self.data.to_numpy().sum(axis=1) if self.kind == "counts" else None

    def display(self, taxon: str) -> str:
        return self.displays[taxon]

    def prepared(self, support: Support) -> pd.DataFrame:
        """The data as a family with this support takes them."""
        if support == "counts":
            return self.data
        shares = with_pseudocount(self.data, self.pseudocount if support == "positive" else 0)
        return pd.DataFrame(shares, self.data.index, self.data.columns, copy=False)


def shares_of(table: Table) -> pd.DataFrame:
    """Each taxon's share of the table's taxa, in the samples that have any."""
    if table.shape[1] < 2:
        raise CotaxaError("Shares need at least two taxa. Loosen the filters to keep more.")
    totals = table.data.sum(axis="columns")
    if not totals.any():
        raise CotaxaError("Every sample is empty. Loosen the filters to keep more taxa.")
    return table.data[totals > 0].div(totals[totals > 0], axis="index")


def compositions_of(
    table: Table, taxa: Focus, focus_taxa: int, pseudocount: float
) -> list[Composition]:
    """The whole table, then each focus. A default focus that would repeat the whole is left out."""
    shares = shares_of(table)
    ranked = shares.mean().sort_values(ascending=False, kind="stable").index
    if table.kind == "counts":
        data = table.data.loc[shares.index]
    else:
        data, pseudocount = shares, pseudocount * detection_limit(shares)
    chosen = {WHOLE: list(data.columns)}
    if taxa:
        for name, names in (taxa if isinstance(taxa, Mapping) else {"focus": taxa}).items():
            chosen[_checked(str(name), chosen)] = _ids(table, names, str(name))
    else:
        top = [taxon for taxon in ranked if not table.unclassified[taxon]][:focus_taxa]
        if 0 < len(top) < len(ranked) - 1:
            chosen["focus"] = top
    return [
        _composition(name, ids, data, ranked[0], pseudocount, table) for name, ids in chosen.items()
    ]


def detection_limit(shares: pd.DataFrame) -> float:
    """About one read of a deep sample: the 5th percentile of the samples' least non-zero shares."""
    values = shares.to_numpy()
    return float(np.quantile(values.min(axis=1, where=values > 0, initial=1), 0.05))


def _composition(
    name: str, ids: list[str], data: pd.DataFrame, largest: str, pseudocount: float, table: Table
) -> Composition:
    labels = {taxon: str(table.labels[taxon]) for taxon in ids}
    displays = {taxon: table.display(taxon) for taxon in ids}
    if len(ids) == data.shape[1]:
        parts = data[[*(taxon for taxon in ids if taxon != largest), largest]]
    else:
        rest = REST
        while rest in ids:
            rest += "_"
        parts = data[ids].copy()
        parts[rest] = data.drop(columns=ids).sum(axis="columns")
        labels[rest] = displays[rest] = "the rest"
    added = 0.0 if parts.to_numpy().all() else pseudocount
    return Composition(name, parts, table.kind, added, labels, displays)


def _checked(name: str, taken: Mapping[str, object]) -> str:
    """A focus's name, which becomes part of file names."""
    if not re.fullmatch(r"[\w-]{1,60}", name) or name.casefold() in map(str.casefold, taken):
        raise CotaxaError(
            f"A focus cannot be named {name!r}. Use letters, digits, - and _, and a name other "
            f"than {WHOLE!r} and those of the other foci."
        )
    return name


def _ids(table: Table, names: Sequence[str | int], focus: str) -> list[str]:
    if not names:
        raise CotaxaError(f"The focus {focus!r} is empty. Name at least one taxon.")
    return list(dict.fromkeys(map(table.taxon, [names] if isinstance(names, str) else names)))
