"""A file's contents as its format reads them, before it is known which way round they are."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from cotaxa.arrays import IntArray
from cotaxa.tables.notes import Note


def _no_faults() -> pd.DataFrame:
    places = np.empty(0, dtype=np.int64)
    return pd.DataFrame({"row": places, "column": places, "line": places, "text": []})


@dataclass
class RawTable:
    """A matrix of rows by columns as they lie in the file, and what is said about them."""

    matrix: sparse.csr_array
    row_ids: list[str]
    column_ids: list[str]
    about_rows: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Text for each row, by position: the lineages of taxa, or the metadata of samples."""
    about_columns: pd.DataFrame = field(default_factory=pd.DataFrame)
    taxa_in: str | None = None
    """Where the format puts taxa, "rows" or "columns", if it says."""
    is_relative: bool = False
    """Whether the values are known not to be counts, even if they are whole."""
    notes: list[Note] = field(default_factory=list)

    # Only text and worksheets have the rest.
    id_heading: str = ""
    column_places: list[int] | None = None
    """Where each column stood among the file's, if rows and columns can be other things than
    samples and taxa."""
    faults: pd.DataFrame = field(default_factory=_no_faults)
    """The `row`, `column`, `line` and `text` of each cell that holds no abundance, and is 0 in the
    matrix. It is refused later, if it lies in a sample and a taxon."""
    sheet: str = ""

    def pivot(self, rows: IntArray, columns: IntArray, taxa: list[str], samples: list[str]) -> Self:
        """This single column of values, with each moved to its place in `rows` and `columns`."""
        filled, at = self.matrix.tocoo(), self.faults["row"]
        places = rows[filled.row], columns[filled.row]
        matrix = sparse.csr_array((filled.data, places), shape=(len(taxa), len(samples)))
        faults = self.faults.assign(row=rows[at], column=columns[at])
        return replace(self, matrix=matrix, row_ids=taxa, column_ids=samples, faults=faults)
