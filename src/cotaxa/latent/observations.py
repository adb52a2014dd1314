"""A table and its design, checked, and narrowed to what the latent model can use."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cotaxa.arrays import Array, BoolArray, IntArray
from cotaxa.errors import CotaxaError, some
from cotaxa.latent.scores import as_reads
from cotaxa.study.design import Design
from cotaxa.tables.transforms import are_counts, refuse_transformed

FEWEST_SAMPLES = 10
FEWEST_SUBJECTS = 5
FEWEST_TAXA = 5
MOST_TAXA = 2000
LEAST_PREVALENCE = 0.01
MOSTLY_CONSTANT = 0.9
"""Sequencing gives no count but 0 in even half of the samples. One in so many was filled in."""
NEGLIGIBLE = 1e-20
"""A share below this counts as a zero, which keeps logarithms in range."""


class TooSmallError(CotaxaError):
    """Too few samples or taxa for the model: a limit of the data, and no fault in them."""


class Usable(NamedTuple):
    """What is left for one fit."""

    reads: Array
    taxa: pd.Index
    design: Design
    set_aside: pd.DataFrame
    """The other taxa: `taxon`, `reason`, and the number of samples it is `present_in`."""


@dataclass(frozen=True)
class Observations:
    """The samples that have reads and every covariate."""

    values: Array
    taxa: pd.Index
    design: Design
    left_out: pd.DataFrame
    """The other samples: `sample_id`, and what each `lacks`, which is reads or a covariate."""
    tables: pd.Series | None = None
    """By taxon, the table that it is from, if several were sequenced apart."""

    @classmethod
    def of(cls, counts: pd.DataFrame, design: Design, tables: pd.Series | None = None) -> Self:
        values = _checked(counts)
        lacks = np.full(len(values), None)
        for table, own in _by_table(tables).items():
            refuse_transformed(values[:, own])
            lacks[pd.isna(lacks) & ~values[:, own].any(axis=1)] = f"reads{table}"
        for name, column in design.covariates.items():
            left = pd.isna(lacks)
            lacking = left & column.isna().to_numpy()
            if lacking.any() and (lacking == left).all():
                raise CotaxaError(
                    f"No sample that is left has a value of the covariate {name!r}. "
                    "Fill it in, or do not adjust for it."
                )
            lacks[lacking] = f"a value of {name!r}"
        kept = pd.isna(lacks)
        left_out = pd.DataFrame({"sample_id": counts.index[~kept], "lacks": lacks[~kept]})
        every = cls(values, counts.columns, design, left_out, tables)
        return every if kept.all() else every.take(kept)

    def take(self, rows: BoolArray) -> Self:
        return replace(self, values=self.values[rows], design=self.design.take(rows))

    def shares(self) -> Array:
        """Each value as a share of its sample's total in its own table."""
        return self._each_table(lambda values: values / values.sum(axis=1, keepdims=True))

    def depths(self, usable: Usable) -> dict[str, Array]:
        """The usable reads in each table of counts, by the words that name it, as " in 'fungi'"."""
        return {
            table: usable.reads[:, usable.taxa.isin(self.taxa[own])].sum(axis=1)
            for table, own in _by_table(self.tables).items()
            if are_counts(self.values[:, own])
        }

    def table_numbers(self, taxa: pd.Index) -> IntArray | None:
        """For these of the taxa, their tables, as `latent_scores` takes them."""
        return None if self.tables is None else pd.factorize(self.tables.loc[taxa])[0]

    def usable(self, purpose: str, most_taxa: int = MOST_TAXA) -> Usable:
        """Set aside the taxa that hardly vary, and any sample that this leaves empty.

        Raises `TooSmallError`, which names the `purpose`, such as "A network".
        """

        def need(have: int, fewest: int, what: str) -> None:
            if have < fewest:
                raise TooSmallError(
                    f"{purpose} needs at least {fewest} {what}, and there are {have}."
                )

        need(len(self.values), FEWEST_SAMPLES, "samples")
        need(self.design.n_subjects, FEWEST_SUBJECTS, "subjects")
        need(len(self.taxa), FEWEST_TAXA, "taxa")
        reads, present = self._each_table(as_reads), self.values > 0
        samples = present.sum(axis=0)
        subjects = pd.DataFrame(present).groupby(self.design.subjects).any().sum().to_numpy()
        shares = self.shares()
        constant = (np.ptp(self.values, axis=0) == 0) | (np.ptp(shares, axis=0) < 1e-12 * shares[0])
        # A constant count varies as a proportion, and would pass for a taxon that follows depth.
        usual = np.median(reads, axis=0)
        constant |= (usual > 0) & ((reads == usual).mean(axis=0) >= MOSTLY_CONSTANT)
        rare = (subjects < FEWEST_SUBJECTS) | (samples < LEAST_PREVALENCE * len(present))
        reasons = np.select(
            [samples == 0, constant, rare], ["absent", "constant", "nearly absent"], ""
        )
        kept = reasons == ""
        set_aside = pd.DataFrame({"taxon": self.taxa, "reason": reasons, "present_in": samples})
        filled = np.ones(len(present), dtype=bool)
        for table, own in _by_table(self.tables).items():
            what = f"taxa{table} that vary and occur in {FEWEST_SUBJECTS} subjects"
            need(kept[own].sum(), FEWEST_TAXA, what)
            filled &= present[:, own][:, kept[own]].any(axis=1)
        if kept.sum() > most_taxa:
            raise CotaxaError(
                f"{purpose} takes at most {most_taxa:,} taxa, and this table has {kept.sum():,}. "
                "Filter by prevalence, or collapse to a higher rank."
            )
        rows = np.flatnonzero(filled)
        need(rows.size, FEWEST_SAMPLES, "samples")
        return Usable(
            reads[np.ix_(rows, kept)],
            self.taxa[kept],
            self.design.take(rows),
            set_aside[~kept].reset_index(drop=True),
        )

    def _each_table(self, transform: Callable[[Array], Array]) -> Array:
        parts = [transform(self.values[:, own]) for own in _by_table(self.tables).values()]
        return np.hstack(parts) if parts[1:] else parts[0]


def _by_table(tables: pd.Series | None) -> dict[str, slice]:
    """Each table's columns, by the words that name it in a message."""
    if tables is None:
        return {"": slice(None)}
    places = tables.groupby(tables, sort=False).indices
    return {
        f" in {name!r}": slice(places[name][0], places[name][-1] + 1) for name in tables.unique()
    }


def as_frame(counts: pd.DataFrame | ArrayLike) -> pd.DataFrame:
    """A caller's table as a frame of numbers."""
    try:
        frame = pd.DataFrame(counts)
        values = frame.to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise CotaxaError(
            f"Give a table of numbers, with samples in rows and taxa in columns: {error}"
        ) from error
    return pd.DataFrame(values, frame.index, frame.columns.to_flat_index(), copy=False)


def _checked(frame: pd.DataFrame) -> Array:
    values = np.ascontiguousarray(frame.to_numpy(np.float64))
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()].unique()
        raise CotaxaError(f"Taxa {some(repeated)} occur twice. Give each column its own name.")
    wrong = np.argwhere(~(np.isfinite(values) & (values >= 0)))
    if wrong.size:
        row, column = wrong[0]
        raise CotaxaError(
            f"Sample {frame.index[row]} has {values[row, column]} for taxon "
            f"{frame.columns[column]}. Give counts or proportions, with 0 for an absent taxon, "
            "before any log or other transform."
        )
    return np.where(values > NEGLIGIBLE * values.sum(axis=1, keepdims=True), values, 0)
