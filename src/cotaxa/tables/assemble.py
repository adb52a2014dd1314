"""From what a file holds to a table: the right way round, and with only samples and taxa."""

from dataclasses import dataclass, replace
from itertools import compress
from typing import Literal

import numpy as np
import pandas as pd
from scipy import sparse

from cotaxa.arrays import BoolArray, IntArray
from cotaxa.errors import CotaxaError, some
from cotaxa.tables.annotations import Annotations
from cotaxa.tables.conventions import where
from cotaxa.tables.descriptors import Side, find_descriptors
from cotaxa.tables.faults import CUT_SHORT, is_blank, settle_faults
from cotaxa.tables.headings import lineages_in, rank_prefix
from cotaxa.tables.lineages import is_lineage, names_nothing
from cotaxa.tables.notes import Note, Removal
from cotaxa.tables.orientation import are_shares
from cotaxa.tables.raw import RawTable
from cotaxa.tables.stacked import unstack
from cotaxa.tables.subtotals import without_subtotals
from cotaxa.tables.table import Table
from cotaxa.tables.totals import without_totals
from cotaxa.tables.transforms import refuse_transformed


@dataclass
class _Axis:
    """The samples or the taxa that are left."""

    kind: Literal["sample", "taxon"]
    in_file: str
    """As a "row" or a "column"."""
    ids: list[str]
    about: pd.DataFrame
    """Indexed by position in the raw table."""


class _Draft:
    """A samples-by-taxa matrix from which whatever is not data is taken out, step by step."""

    def __init__(self, raw: RawTable, taxa_in: str) -> None:
        self.raw, self.notes = raw, list(raw.notes)
        self.removals: list[Removal] = []
        self.matrix = raw.matrix.T.tocsr() if taxa_in == "rows" else raw.matrix
        rows = "row", raw.row_ids, raw.about_rows.reindex(range(len(raw.row_ids)))
        columns = "column", raw.column_ids, raw.about_columns.reindex(range(len(raw.column_ids)))
        samples, taxa = (columns, rows) if taxa_in == "rows" else (rows, columns)
        self.samples, self.taxa = _Axis("sample", *samples), _Axis("taxon", *taxa)

    def keep(self, axis: _Axis, step: str, mask: BoolArray, notes: list[Note]) -> None:
        self.notes += notes
        if not mask.all():
            if not mask.any():
                raise CotaxaError(
                    f"It has no {axis.kind}, only {some(axis.ids)}. If it is metadata or a "
                    "taxonomy, give it beside the table, with --metadata or --taxonomy."
                )
            self.removals.append(Removal(step, axis.kind, tuple(compress(axis.ids, ~mask))))
            axis.ids, axis.about = list(compress(axis.ids, mask)), axis.about[mask]
            self.matrix = self.matrix[mask] if axis is self.samples else self.matrix[:, mask]

    def drop_descriptors(self, places: list[int], lists: list[Annotations | None]) -> None:
        pairs = (self.samples, self.taxa), (self.taxa, self.samples)
        sides = []
        for (axis, other), file in zip(pairs, lists, strict=True):
            listed = set(file.match(axis.ids).pairs.values()) if file else set()
            at: IntArray = np.array(places if axis.in_file == "column" else range(len(axis.ids)))
            faults = self.raw.faults.rename(columns={axis.in_file: "own", other.in_file: "across"})
            sides.append(Side(axis.kind, axis.in_file == "row", axis.ids, listed, at, faults))
        *found, notes = find_descriptors(self.matrix, *sides)
        self.notes += notes
        for (axis, other), side, mask in zip(pairs, sides, found, strict=True):
            lines = self.matrix if axis is self.samples else self.matrix.T
            texts = {
                axis.ids[at]: _texts(lines, side.faults, at) for at in np.flatnonzero(mask).tolist()
            }
            added = pd.DataFrame(texts, other.about.index, dtype=object)
            other.about = other.about.join(added.drop(columns=other.about.columns, errors="ignore"))
        for (axis, _), mask in zip(pairs, found, strict=True):
            self.keep(axis, "not data", ~mask, [])

    def drop_empty_bins(self) -> None:
        """CoverM has a row for unmapped reads, but writes NA for their count."""
        faults = self.faults()
        texts = faults.loc[~is_blank(faults), self.taxa.in_file].value_counts()
        empty = self.taxa.about.index.isin(texts.index[texts == len(self.samples.ids)])
        if (found := where(self.taxa.ids, names_nothing, empty)).any():
            text = (
                f"These hold no number, and were dropped: {some(compress(self.taxa.ids, found))}."
            )
            self.keep(self.taxa, "not data", ~found, [Note(text)])

    def faults(self) -> pd.DataFrame:
        """The faulty cells of the samples and taxa that are left."""
        faults = self.raw.faults
        for axis in (self.samples, self.taxa):
            faults = faults[faults[axis.in_file].isin(axis.about.index)]
        return faults


def assemble(
    raw: RawTable, taxa_in: str, rank: str | None, lists: list[Annotations | None]
) -> tuple[Table, pd.DataFrame]:
    """The table, and as text whatever else the file says about its samples.

    `lists` are the metadata and the taxonomy, whose ids are known to be samples and taxa.
    """
    draft = _Draft(raw, taxa_in)
    samples, taxa = draft.samples, draft.taxa
    if raw.id_heading and not taxa.about.columns.empty:
        draft.notes.append(
            Note(f"These describe taxa and are not samples: {some(taxa.about, 10)}.")
        )
    if raw.column_places is not None:
        draft.drop_descriptors(raw.column_places, lists)
    draft.drop_empty_bins()
    draft.keep(samples, "totals", *without_totals(draft.matrix, samples.ids, taxa.ids, "sample"))

    about = taxa.about
    is_by_rank = (
        taxa_in == "rows" and rank_prefix(raw.id_heading) and not any(map(is_lineage, taxa.ids))
    )
    lineages = lineages_in(about.assign(**{raw.id_heading: taxa.ids}) if is_by_rank else about)
    leaves = unstack(draft.matrix, taxa.ids, lineages or [""] * len(taxa.ids), about, rank)
    taxa.about = pd.DataFrame({"lineage": leaves.lineages}, about.index, dtype=object)
    draft.keep(taxa, "stacked ranks", leaves.keep, leaves.notes)
    draft.keep(taxa, "totals", *without_totals(draft.matrix.T, taxa.ids, samples.ids, "taxon"))
    draft.keep(taxa, "stacked ranks", *without_subtotals(draft.matrix, taxa.ids))
    if is_by_rank:  # Emu leaves the name of its unassigned reads empty.
        taxa.ids = [name or "unassigned" for name in taxa.ids]

    draft.notes += settle_faults(raw, draft.faults(), draft.matrix)
    table = Table.from_matrix(draft.matrix, samples.ids, taxa.ids, taxa.about["lineage"].tolist())
    refuse_transformed(table.matrix)
    if raw.is_relative:
        table = replace(table, matrix=table.matrix.astype(np.float64))
    table = replace(
        table, log=(*draft.notes, *_notes_on_kind(table)), removals=tuple(draft.removals)
    )
    return table, samples.about.set_axis(samples.ids)


def _texts(lines: sparse.sparray, faults: pd.DataFrame, at: int) -> list[str]:
    """The cells of one row of `lines` as text again."""
    texts = [f"{value:.15g}" for value in lines[[at]].toarray().ravel()]
    for across, text in faults.loc[faults["own"] == at, ["across", "text"]].to_numpy():
        texts[across] = text.replace(CUT_SHORT, "")
    return texts


def _notes_on_kind(table: Table) -> list[Note]:
    sums = table.matrix.sum(axis=1)
    if table.kind == "proportions":
        is_whole = not (table.matrix.data % 1).any()
        text = (
            f"{'The values are rounded shares' if is_whole else 'Not all values are whole'}, so "
            "they were read as relative abundances and not as counts. "
            f"Samples add up to between {sums.min():,.6g} and {sums.max():,.6g}."
        )
        return [] if are_shares(sums) and not is_whole else [Note(text)]
    if table.matrix.nnz and table.matrix.data.max() == 1:
        text = (
            "Every value is 0 or 1, and was read as a count. If they only say whether a taxon is "
            "present, give the counts instead."
        )
        return [Note(text, is_assumption=True)]
    text = (
        "The values are whole and were read as counts, though each sample adds up to about "
        f"{sums.max():,}. If they are percentages, write them with a % sign."
    )
    return [Note(text, is_assumption=True)] if sums.any() and are_shares(sums) else []
