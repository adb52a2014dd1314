"""Cells that hold no abundance: when they stand for zero, and how they are refused."""

import pandas as pd
from scipy import sparse

from cotaxa.errors import CotaxaError
from cotaxa.tables.notes import Note
from cotaxa.tables.numbers import parse_number
from cotaxa.tables.raw import RawTable

CUT_SHORT = "\0"
"""The text of a cell beyond the end of its line."""


def is_blank(faults: pd.DataFrame) -> pd.Series:
    return faults["text"].isin(["", CUT_SHORT])


def _blanks_are_zeros(faults: pd.DataFrame, matrix: sparse.csr_array) -> bool:
    """Whether a table has many blanks, and no written zero."""
    cells = matrix.shape[0] * matrix.shape[1]
    blanks = faults[is_blank(faults)]
    is_many = len(blanks) >= max(3, min(0.03 * cells, 20))
    is_spread = blanks["row"].nunique() > 1 and blanks["column"].nunique() > 1
    return bool(is_many and is_spread and matrix.nnz + len(faults) == cells)


def settle_faults(raw: RawTable, faults: pd.DataFrame, matrix: sparse.csr_array) -> list[Note]:
    """Refuse the first of `faults`, which lie among the data, unless all stand for zero."""
    if faults.empty:
        return []
    if _blanks_are_zeros(faults, matrix):
        short = faults["text"] == CUT_SHORT
        is_truncated = not raw.sheet and set(faults["row"][short]) == {len(raw.row_ids) - 1}
        count, faults = len(faults), faults[~is_blank(faults) | (short & is_truncated)]
        if faults.empty:
            return [Note(f"The {count:,} empty cells were read as 0, since no 0 is written.")]
    row, column, line, text = faults.iloc[0][["row", "column", "line", "text"]]
    text = "" if raw.sheet and text == CUT_SHORT else text
    raise CotaxaError(complaint(text, raw.row_ids[row], raw.column_ids[column], line))


def describe_cell(text: str, row: str, column: str, line: int) -> str:
    return f"{text.strip()[:60]!r} (row {row!r}, column {column!r}, line {line})"


def complaint(text: str, row: str, column: str, line: int) -> str:
    cell = describe_cell(text, row, column, line)
    if text == CUT_SHORT:
        return (
            f"Line {line} ({row!r}) ends before column {column!r}. Fill every cell, with 0 for "
            "none, and check that the file is complete."
        )
    if not text:
        return f"A cell is empty: {cell[3:]}. Write 0 if the taxon was not found there."
    if parse_number(text)[0] < 0 or text.casefold() == "-inf":
        return f"{cell} is negative. Give counts or proportions, before any log or other transform."
    return f"{cell} is not a number. Write the count there, or 0 if the taxon was not found."
