"""Turning rows of text into a sparse matrix, a block at a time."""

from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np
import pandas as pd
from scipy import sparse

from cotaxa.arrays import Array, IntArray
from cotaxa.errors import CotaxaError
from cotaxa.tables import limits
from cotaxa.tables.faults import CUT_SHORT, complaint, describe_cell
from cotaxa.tables.notes import Note
from cotaxa.tables.numbers import Form, parse_number
from cotaxa.tables.raw import RawTable
from cotaxa.tables.text.rows import Row

_BLOCK_CELLS = 200_000
_MOST_FAULTS = 2_000_000
_UNUSED, _BEYOND = -1, -2


class Values:
    """Collects the value cells of rows. Each distinct text in a block is parsed once."""

    def __init__(self, names: Mapping[int, str], width: int, blank: Sequence[int] = ()) -> None:
        self._is_percent = self._has_text = False
        self._names = list(names.values())
        self._ids: list[str] = []
        # The matrix column of each file column. The last entry stands for all further ones.
        self._columns = np.full(width + 1, _UNUSED, dtype=np.int32)
        self._columns[[*blank, width]] = _BEYOND
        self._columns[list(names)] = np.arange(len(self._names))
        self._width = max(names) + 1
        self._pending: list[Row] = []
        self._pending_cells = self._stored = self._rows = self._faulty = 0
        self._blocks: list[tuple[Array, IntArray, IntArray, Array]] = []
        self._faults: list[pd.DataFrame] = []
        self._first_complaint = ""
        self._examples: dict[int, str] = {}

    def add(self, name: str, row: Row) -> None:
        if (missing := self._width - row.width) > 0:
            places = row.places
            if places is not None:
                places = np.concatenate([places, np.arange(row.width, self._width)])
            texts = row.texts + [CUT_SHORT] * missing
            row = row._replace(width=self._width, texts=texts, places=places)
        if row.has_fractions:
            self._examples.setdefault(Form.DECIMAL_POINT, f"the numbers on line {row.line}")
        self._ids.append(name)
        self._pending.append(row)
        self._pending_cells += len(row.texts)
        if self._pending_cells >= _BLOCK_CELLS:
            self._parse_pending()

    def finish(self) -> RawTable:
        """The rows so far, with their faulty cells and notes on how their numbers were read."""
        self._parse_pending()
        if not self._blocks:
            raise CotaxaError("It has no rows of numbers below its header. Export it again.")
        values, columns, counts, forms = map(np.concatenate, zip(*self._blocks, strict=True))
        self._blocks.clear()
        starts = np.concatenate([[0], counts.cumsum()]).astype(np.int32)
        matrix = sparse.csr_array((values, columns, starts), shape=(len(counts), len(self._names)))
        notes, faults = [], pd.concat(self._faults, ignore_index=True)
        if self._faulty > _MOST_FAULTS:
            notes.append(Note("Empty cells were read as 0: there are many, and no 0 is written."))
            faults = faults[:0]
        for form in self._thousands(matrix):
            matrix.data[forms == form] = np.rint(matrix.data[forms == form] * 1000)
            text = "A mark in the numbers separates thousands."
            notes.append(Note(text, f"as in {self._examples[form]}"))
        return RawTable(
            matrix, self._ids, self._names, is_relative=self._is_percent, notes=notes, faults=faults
        )

    def _parse_pending(self) -> None:
        rows, self._pending, self._pending_cells = self._pending, [], 0
        if not rows:
            return
        sizes = np.array([len(row.texts) for row in rows])
        owners = np.repeat(np.arange(len(rows)), sizes)
        places = np.concatenate(
            [np.arange(r.width) if r.places is None else r.places for r in rows]
        )
        columns = self._columns[np.minimum(places, len(self._columns) - 1)]
        texts = np.fromiter(chain.from_iterable(row.texts for row in rows), object, len(places))
        self._refuse_surplus(rows, owners[columns == _BEYOND], texts[columns == _BEYOND])
        owners, texts, columns = (each[columns >= 0] for each in (owners, texts, columns))
        codes, distinct = pd.factorize(texts)
        parsed = np.array(list(map(parse_number, distinct)), dtype=float).reshape(-1, 2)
        values, forms = parsed[codes, 0], parsed[:, 1].astype(np.int8)[codes]
        self._is_percent |= "%" in "".join(distinct)

        for form in set(parsed[:, 1].astype(int).tolist()) - self._examples.keys():
            at = np.argmax(forms == form)
            self._examples[form] = describe_cell(
                texts[at], *self._place(rows, owners[at], columns[at])
            )
        is_fault = ~(parsed[:, 0] >= 0)
        kept, faulty = values > 0, is_fault[codes]
        distinct[is_fault] = [text.strip() for text in distinct[is_fault]]
        self._keep_faults(rows, owners[faulty], columns[faulty], distinct[codes[faulty]])
        counts = np.bincount(owners[kept], minlength=len(rows))
        self._blocks.append((values[kept], columns[kept], counts, forms[kept]))
        self._rows += len(rows)
        self._stored += int(counts.sum())
        limits.check(self._stored, limits.NONZERO_VALUES, "values above zero")
        has_zeros = self._stored + self._faulty < self._rows * len(self._names)
        if self._faulty > _MOST_FAULTS and (has_zeros or self._has_text):
            raise CotaxaError(self._first_complaint)

    def _place(self, rows: list[Row], at: int, column: int) -> tuple[str, str, int]:
        """The id, the heading and the line of a cell in the block of `rows`."""
        return self._ids[self._rows + at], self._names[column], rows[at].line

    def _keep_faults(
        self, rows: list[Row], owners: IntArray, columns: IntArray, texts: Array
    ) -> None:
        """So many that they cannot all be kept are harmless only as the blanks that stand for 0."""
        is_text = (texts != "") & (texts != CUT_SHORT)
        if len(texts) and (not self._faulty or (is_text.any() and not self._has_text)):
            at = int(is_text.argmax())
            self._first_complaint = complaint(
                texts[at], *self._place(rows, owners[at], columns[at])
            )
            self._has_text = bool(is_text.any())
        self._faulty += len(texts)
        if not self._faults or (len(texts) and self._faulty <= _MOST_FAULTS):
            lines = np.array([row.line for row in rows])[owners]
            cells = {"row": owners + self._rows, "column": columns, "line": lines}
            self._faults.append(pd.DataFrame(cells | {"text": pd.Series(texts, dtype=object)}))

    def _refuse_surplus(self, rows: list[Row], owners: IntArray, texts: Array) -> None:
        """Refuse a cell under no heading: the cells before it may have slipped."""
        slipped = [owner for owner, text in zip(owners, texts, strict=True) if text.strip()]
        last = len(self._columns) - 1
        slipped += [at for at, row in enumerate(rows) if row.width > last and row.cell(last)]
        if slipped:
            name, _, line = self._place(rows, min(slipped), 0)
            raise CotaxaError(
                f"Line {line} ({name!r}) has more cells than the header has names. Name every "
                "column, and put quotes around any cell that holds the separator."
            )

    def _thousands(self, matrix: sparse.csr_array) -> list[Form]:
        """The forms like 1.234 whose mark separates thousands, going by the table's other cells."""
        seen = self._examples
        forms = [form for form in (Form.OPEN_POINT, Form.OPEN_COMMA) if form in seen]
        if Form.DECIMAL_POINT in seen and Form.DECIMAL_COMMA in seen:
            raise CotaxaError(
                f"It mixes decimal points, as in {seen[Form.DECIMAL_POINT]}, with decimal commas, "
                f"as in {seen[Form.DECIMAL_COMMA]}. Write all numbers one way."
            )
        if Form.DECIMAL_POINT in seen or Form.DECIMAL_COMMA in seen:
            grouped = Form.OPEN_COMMA if Form.DECIMAL_POINT in seen else Form.OPEN_POINT
            if grouped not in forms:
                return []
            if Form.UNGROUPED not in seen and not _adds_up_to_100(matrix):
                return [grouped]
            forms = [grouped]
        elif not forms or self._is_percent or _adds_up_to_100(matrix):
            return []
        elif len(forms) == 1 and Form.SMALL in seen and Form.UNGROUPED not in seen:
            return forms  # Whole numbers up to 999, and a mark in every larger one.
        raise CotaxaError(
            f"The mark in {seen[forms[0]]} could be a decimal mark or separate thousands. "
            "Save the table without thousands separators."
        )


def _adds_up_to_100(matrix: sparse.csr_array) -> bool:
    return any(np.allclose(matrix.sum(axis=axis), 100, atol=0.1) for axis in (0, 1))
