"""The table that every stage works on: samples by taxa, with names and metadata."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy import sparse

from cotaxa.arrays import BoolArray
from cotaxa.errors import CotaxaError, nearest_names, some
from cotaxa.tables.categories import respell
from cotaxa.tables.labels import describe_taxa, short_id, unique_labels
from cotaxa.tables.lineages import is_lineage
from cotaxa.tables.names import fold
from cotaxa.tables.notes import Note, Removal
from cotaxa.tables.transforms import are_counts

MOST_DENSE_CELLS = 500_000_000
LARGEST_VALUE = 1e15


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Counts or proportions of taxa in samples. Values are as written: nothing is rescaled.

    >>> table = Table.from_frame(pd.DataFrame({"Dorea": [3, 0], "Unknown": [5, 9]}))
    >>> table
    Table(2 samples x 2 taxa, counts)
    >>> table.unclassified.to_dict()
    {'Dorea': False, 'Unknown': True}
    """

    matrix: sparse.csr_array
    """Samples by taxa, with no stored zeros: int64 for counts, float64 for proportions."""
    taxa: pd.DataFrame
    """The `lineage` (empty if unknown), `name` and `unclassified` flag of each taxon, by id."""
    metadata: pd.DataFrame
    """Text by sample id, NA where missing. Declared categories are Categoricals of text."""
    has_metadata: BoolArray
    """Which samples had a row in the metadata."""
    log: tuple[Note, ...] = ()
    """What `notes` and `assumptions` are made from."""
    removals: tuple[Removal, ...] = ()
    """What `dropped` is made from."""

    @classmethod
    def from_matrix(
        cls,
        matrix: Any,
        sample_ids: Sequence[str],
        taxon_ids: Sequence[str],
        lineages: Sequence[str] | None = None,
    ) -> Self:
        """A table from a matrix of samples by taxa. Whole numbers are counts, or rounded shares.

        Parameters
        ----------
        matrix : array or sparse array of shape (n_samples, n_taxa)
            Counts or proportions.
        sample_ids, taxon_ids : sequence of str
            Distinct ids.
        lineages : sequence of str, optional
            For each taxon a lineage such as "k__Bacteria;g__Dorea", or an empty text.

        Returns
        -------
        Table

        Examples
        --------
        >>> Table.from_matrix([[0.2, 0.8]], ["A"], ["x", "y"])
        Table(1 samples x 2 taxa, proportions)
        """
        check_ids(sample_ids, "sample")
        check_ids(taxon_ids, "taxon")
        values = sparse.csr_array(matrix)
        _check_values(values, sample_ids, taxon_ids)
        if not (values.has_canonical_format and values.data.all()):
            values = values.copy()
            values.sum_duplicates()
            values.eliminate_zeros()
        values.data = values.data.astype(np.int64 if are_counts(values) else np.float64, copy=False)
        return cls(
            values,
            describe_taxa(taxon_ids, [""] * len(taxon_ids) if lineages is None else lineages),
            pd.DataFrame(index=pd.Index(sample_ids, name="sample_id")),
            np.zeros(len(sample_ids), dtype=bool),
        )

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, metadata: pd.DataFrame | None = None) -> Self:
        """A table from a frame of samples by taxa.

        Parameters
        ----------
        frame : DataFrame of shape (n_samples, n_taxa)
            Counts or proportions. Its index and columns become the ids, as text.
        metadata : DataFrame, optional
            Indexed by sample id.

        Returns
        -------
        Table

        Examples
        --------
        >>> table = Table.from_frame(pd.DataFrame({"Dorea": [3, 0], "Rothia": [5, 9]}, ["A", "B"]))
        >>> table.total
        17
        """
        for taxon, dtype in frame.dtypes.items():
            if not pd.api.types.is_numeric_dtype(dtype):
                raise CotaxaError(f"Column {taxon!r} is not numeric. Move it to the metadata.")
        values = frame.to_numpy(dtype=np.float64, na_value=np.nan)
        table = cls.from_matrix(values, _as_ids(frame.index), _as_ids(frame.columns))
        return table if metadata is None else table.with_metadata(metadata)

    def with_metadata(self, metadata: pd.DataFrame) -> Self:
        """This table with `metadata` matched to its samples.

        Parameters
        ----------
        metadata : DataFrame
            Indexed by sample id. Samples that it lacks are kept, and noted. Values become text,
            and a Categorical stays one.

        Returns
        -------
        Table

        Examples
        --------
        >>> table = Table.from_frame(pd.DataFrame({"Dorea": [3, 0], "Rothia": [5, 9]}, ["A", "B"]))
        >>> table = table.with_metadata(pd.DataFrame({"Diet": ["fish"], "name": ["Ann"]}, ["B"]))
        >>> table.has_metadata.tolist()
        [False, True]
        """
        ids = _as_ids(metadata.index)
        check_ids(ids, "metadata sample")
        matched = self.sample_ids.isin(ids)
        if not matched.any():
            raise CotaxaError(
                f"The metadata matches no sample: its ids are {some(ids)}, and the table's are "
                f"{some(self.sample_ids)}. Give both the same sample ids."
            )
        text = metadata.set_axis(ids).rename(columns=str)
        for at, (_, cells) in enumerate(list(text.items())):
            text.isetitem(at, respell(cells, {"": None}))
        text = text.reindex(self.sample_ids)
        notes = []
        if not matched.all():
            lack = f"No metadata for {(~matched).sum():,} of the {len(matched):,} samples."
            notes.append(Note(lack, some(self.sample_ids[~matched])))
        if len(ids) > matched.sum():
            spare = pd.Index(ids).difference(self.sample_ids, sort=False)
            notes.append(
                Note(f"The table lacks {len(spare):,} of the metadata's samples.", some(spare))
            )
        return replace(self, metadata=text, has_metadata=matched).with_notes(*notes)

    def keep_metadata(self, columns: Iterable[str]) -> Self:
        """This table with only some metadata columns, and no note that quotes another.

        Parameters
        ----------
        columns : iterable of str
            Their names, in any letter case.

        Returns
        -------
        Table

        Examples
        --------
        >>> table = Table.from_frame(pd.DataFrame({"Dorea": [3, 0], "Rothia": [5, 9]}, ["A", "B"]))
        >>> table = table.with_metadata(pd.DataFrame({"Diet": ["fish"], "name": ["Ann"]}, ["B"]))
        >>> list(table.keep_metadata(["diet"]).metadata)
        ['Diet']
        """
        kept = list(dict.fromkeys(str(self.column(name).name) for name in columns))
        log = tuple(note for note in self.log if not note.column or note.column in kept)
        return replace(self, metadata=self.metadata[kept], log=log)

    def with_notes(self, *notes: str | Note) -> Self:
        """This table with more notes.

        Parameters
        ----------
        *notes : str or Note
            Whole sentences. Sample ids belong in the private part of a Note.

        Returns
        -------
        Table

        Examples
        --------
        >>> table = Table.from_frame(pd.DataFrame({"Dorea": [3, 0], "Rothia": [5, 9]}, ["A", "B"]))
        >>> table.with_notes("Blanks were removed.").notes
        ('Blanks were removed.',)
        """
        added = (Note(note) if isinstance(note, str) else note for note in notes)
        return replace(self, log=(*self.log, *added))

    def with_public_notes(self) -> Self:
        """This table with notes and assumptions that quote no sample id and no metadata value.

        Returns
        -------
        Table

        Examples
        --------
        >>> table = Table.from_frame(pd.DataFrame({"Dorea": [3, 0], "Rothia": [5, 9]}, ["A", "B"]))
        >>> table = table.with_metadata(pd.DataFrame({"Diet": ["fish"], "name": ["Ann"]}, ["B"]))
        >>> table.with_public_notes().notes
        ('No metadata for 1 of the 2 samples.',)
        """
        return replace(self, log=tuple(replace(note, private="") for note in self.log))

    @property
    def notes(self) -> tuple[str, ...]:
        """Everything that was assumed, changed or dropped on the way here."""
        return tuple(map(str, self.log))

    @property
    def assumptions(self) -> tuple[str, ...]:
        """The notes on what the file left open, which the user has to check."""
        return tuple(str(note) for note in self.log if note.is_assumption)

    @property
    def dropped(self) -> pd.DataFrame:
        """The `step`, `kind` ("sample" or "taxon") and `id` of all that was dropped."""
        rows = [(step, kind, each) for step, kind, ids in self.removals for each in ids]
        return pd.DataFrame(rows, columns=["step", "kind", "id"])

    def subset(self, samples: BoolArray | None = None, taxa: BoolArray | None = None) -> Self:
        """Some samples and taxa, in their present order.

        Parameters
        ----------
        samples, taxa : array of bool, optional
            Which to keep. By default, all.

        Returns
        -------
        Table

        Examples
        --------
        >>> table = Table.from_frame(pd.DataFrame({"Dorea": [3, 0], "Rothia": [5, 9]}, ["A", "B"]))
        >>> table.subset(taxa=np.array([False, True]))
        Table(2 samples x 1 taxa, counts)
        """
        table = self
        if samples is not None and not samples.all():
            table = replace(
                table,
                matrix=table.matrix[samples],
                metadata=table.metadata.loc[samples],
                has_metadata=table.has_metadata[samples],
            )
        if taxa is not None and not taxa.all():
            table = replace(table, matrix=table.matrix[:, taxa], taxa=table.taxa.loc[taxa])
        return table

    @property
    def sample_ids(self) -> pd.Index:
        return self.metadata.index

    @property
    def taxon_ids(self) -> pd.Index:
        return self.taxa.index

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.metadata), len(self.taxa)

    @property
    def kind(self) -> Literal["counts", "proportions"]:
        return "counts" if self.matrix.dtype.kind == "i" else "proportions"

    @property
    def total(self) -> float:
        """The sum of all cells: a whole number of reads for counts."""
        total: float = self.matrix.data.sum().item()
        return total

    @cached_property
    def data(self) -> pd.DataFrame:
        """The values as a dense frame, samples by taxa."""
        if self.shape[0] * self.shape[1] > MOST_DENSE_CELLS:
            raise CotaxaError(
                f"{self!r} has over {MOST_DENSE_CELLS:,} cells, too many to hold with their "
                "zeros. Filter it, or collapse it to a rank."
            )
        return pd.DataFrame(self.matrix.toarray(), self.sample_ids, self.taxon_ids, copy=False)

    @cached_property
    def labels(self) -> pd.Series:
        """A short, readable label for each id, unique in this table."""
        return unique_labels(self.taxa["name"])

    @property
    def unclassified(self) -> pd.Series:
        """By id, whether a taxon is a bin of reads that could not be named."""
        return self.taxa["unclassified"]

    def display(self, taxon: str) -> str:
        """A taxon's label with its id, where the id adds something.

        Parameters
        ----------
        taxon : str
            Its id.

        Returns
        -------
        str

        Examples
        --------
        >>> Table.from_matrix([[4]], ["A"], ["348374"], ["g__Bacteroides"]).display("348374")
        'Bacteroides (348374)'
        """
        label: str = self.labels[taxon]
        short = short_id(taxon)
        if label.startswith(short) and self.taxa.at[taxon, "name"] == short:
            return label
        return label if is_lineage(taxon) or f"({short})" in label else f"{label} ({short})"

    def column(self, name: str) -> pd.Series:
        """One column of the metadata.

        Parameters
        ----------
        name : str
            Its name, in any letter case.

        Returns
        -------
        Series
            Text by sample id, NA where missing.

        Examples
        --------
        >>> table = Table.from_frame(pd.DataFrame({"Dorea": [3, 0], "Rothia": [5, 9]}, ["A", "B"]))
        >>> table = table.with_metadata(pd.DataFrame({"Diet": ["fish"], "name": ["Ann"]}, ["B"]))
        >>> table.column("diet")["B"]
        'fish'
        """
        if name in self.metadata.columns:
            return self.metadata[name]
        if self.metadata.columns.empty:
            raise CotaxaError(
                f"There is no column {name!r}: the table has no metadata. Name its file with "
                "--metadata (metadata: in a config)."
            )
        found = [each for each in self.metadata.columns if fold(each) == fold(name)]
        if len(found) == 1:
            return self.metadata[found[0]]
        choices = some(found) if found else nearest_names(name, self.metadata.columns)
        raise CotaxaError(f"The metadata has no column {name!r}. The nearest are {choices}.")

    def taxon(self, name: object) -> str:
        """The id of a taxon.

        Parameters
        ----------
        name : str
            Its id, label or name, in any letter case.

        Returns
        -------
        str

        Examples
        --------
        >>> table = Table.from_frame(pd.DataFrame({"Dorea": [3, 0], "Rothia": [5, 9]}, ["A", "B"]))
        >>> table.taxon("dorea")
        'Dorea'
        """
        wanted = str(name).strip()
        if wanted in self.taxon_ids:
            return wanted
        shown = {taxon: self.display(taxon) for taxon in self.taxon_ids}
        found = list(self.taxon_ids[self.labels == wanted]) or [
            taxon
            for taxon, plain in self.taxa["name"].items()
            if fold(wanted) in map(fold, (taxon, short_id(taxon), plain, shown[taxon]))
        ]
        if len(found) == 1:
            return str(found[0])
        if found:
            raise CotaxaError(
                f"{len(found)} taxa are called {wanted!r}: {some(self.labels[found])}. Name one."
            )
        nearest = nearest_names(wanted, shown.values())
        raise CotaxaError(
            f"There is no taxon {wanted!r} in the table, or a filter removed it. "
            f"The nearest are {nearest}."
        )

    def __repr__(self) -> str:
        return f"Table({self.shape[0]:,} samples x {self.shape[1]:,} taxa, {self.kind})"

    def __getstate__(self) -> dict[str, object]:
        """Leave the dense copy out of a pickle."""
        return {field.name: getattr(self, field.name) for field in fields(self)}


def check_ids(ids: Sequence[str], what: str) -> None:
    """Refuse ids that are absent, empty or repeated."""
    index = pd.Index(ids)
    if index.empty:
        raise CotaxaError(f"There is no {what} in the table. Check that the file is complete.")
    if index.has_duplicates and (twice := index[index.duplicated()].unique()).tolist() != [""]:
        raise CotaxaError(
            f"Duplicate {what} id {some(twice)}. Give each its own id, or merge them into one."
        )
    if "" in index:
        raise CotaxaError(f"The {what} in place {list(ids).index('') + 1} has no id. Give it one.")


def _as_ids(names: Iterable[object]) -> list[str]:
    return [str(name).strip() for name in names]


def _check_values(matrix: sparse.csr_array, samples: Sequence[str], taxa: Sequence[str]) -> None:
    usable = (matrix.data >= 0) & (matrix.data <= LARGEST_VALUE)
    if not usable.all():
        place = int(usable.argmin())
        sample = samples[int(np.searchsorted(matrix.indptr, place, side="right")) - 1]
        raise CotaxaError(
            f"Taxon {taxa[matrix.indices[place]]!r} in sample {sample!r} has the value "
            f"{matrix.data[place]:g}. Give counts or proportions, between 0 and "
            f"{LARGEST_VALUE:g}, before any log or other transform."
        )
