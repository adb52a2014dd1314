"""The top of a text table or worksheet: its header, and the rows around it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import median_low

from cotaxa.errors import CotaxaError, some
from cotaxa.tables import headings
from cotaxa.tables.headings import describes_rows, is_a, key, measure_rank, names_rows
from cotaxa.tables.names import looks_like_taxon
from cotaxa.tables.notes import Note
from cotaxa.tables.numbers import is_number, is_words
from cotaxa.tables.text.rows import Row, Sheet

_HEAD_ROWS, _HEAD_CELLS = 200, 300_000
_MOST_CLASS_ROWS = 12
_FOOTNOTE = re.compile(r"^\*|: | .* ")


@dataclass
class Head:
    """A sheet's header and first rows, by which the formats of text know their files."""

    sheet: Sheet
    header: list[str]
    """As wide as the rows."""
    body: list[list[str]]
    """The first rows of data."""
    body_line: int
    """The line on which they start."""
    above: list[list[str]]
    below: list[list[str]]
    """The rows of text between the header and the data."""
    notes: list[Note] = field(default_factory=list)

    @cached_property
    def keys(self) -> list[str]:
        return list(map(key, self.header))

    @cached_property
    def columns(self) -> list[list[str]]:
        """The cells of `body` under each heading."""
        places = range(len(self.header))
        return [[row[at] if at < len(row) else "" for row in self.body] for at in places]

    @cached_property
    def numeric(self) -> list[int]:
        """The columns that hold numbers, and fewer words."""
        return [
            at
            for at, cells in enumerate(self.columns)
            if sum(map(is_number, cells[:20])) > 10
            or sum(map(is_number, cells)) > sum(map(is_words, cells))
        ]

    def rows(self, values: Sequence[int]) -> Iterator[Row]:
        """All rows of data, without comments and footnotes. `values` are the columns of numbers."""
        footnotes: list[Row] = []
        for row in self.sheet.rows():
            if row.line < self.body_line:
                continue
            first = row.cell(0)
            if first.startswith("#") and not any(is_number(row.cell(at)) for at in values):
                continue
            if not row.cell(1) and len(row.cells()) == 1 and _FOOTNOTE.search(first):
                footnotes.append(row)
                continue
            yield from footnotes  # With data below them they are rows that lack their values.
            footnotes.clear()
            yield row
        note = Note("Text below the table is not data.", some(row.cell(0) for row in footnotes))
        if footnotes and note not in self.notes:
            self.notes.append(note)


def find_head(sheet: Sheet) -> Head:
    rows: dict[int, list[str]] = {}
    size = 0
    for row in sheet.rows():
        rows[row.line] = row.cells()
        size += row.width
        if len(rows) >= _HEAD_ROWS or (len(rows) >= 10 and size > _HEAD_CELLS):
            break
    lines, cells = list(rows), list(rows.values())
    top = start = _below_classes(cells, _header_place(cells)) if cells else 0
    while (start := start + 1) < len(cells) and _is_subheading(cells[start]):
        pass
    body = [row for row in cells[start:] if len(row) > 1]
    if not body:
        raise CotaxaError(
            "It has no rows of numbers below a header. Give a table of counts or proportions, "
            "with tabs, commas or semicolons between its cells."
        )
    header = _aligned(cells[top], body)
    head = Head(sheet, header, body, lines[start], cells[:top], cells[top + 1 : start])
    for where, skipped in (("above", head.above), ("below", head.below)):
        if texts := [" ".join(row).strip() for row in skipped if not row[0].startswith("#")]:
            head.notes.append(Note(f"Text {where} the header is not data.", some(texts)))
    return head


def is_class_row(row: Sequence[str]) -> bool:
    """Whether `row` puts the columns into a few groups."""
    cells = [cell for cell in row[1:] if cell]
    return len(cells) >= 4 and 3 * len(set(cells)) <= 2 * len(cells)


def _header_place(rows: Sequence[list[str]]) -> int:
    """The header is the row of distinct names that stands at, or above, the first of numbers."""
    filled = [sum(map(bool, row)) for row in rows]
    numbers = [sum(map(is_number, row[1:])) for row in rows]
    if not any(numbers) and any(measure_rank(row[0]) < len(headings.MEASURES) for row in rows):
        numbers = [int(is_number(row[0])) for row in rows]  # a long table with its values first
    wide = [at for at, count in enumerate(filled) if count > 1] or [0]
    usual_fill = median_low(filled[at] for at in wide[len(wide) // 2 :])
    usual_numbers = median_low(numbers[at] for at in wide[len(wide) // 2 :])
    if not usual_numbers:
        return len(rows) - 1
    first = next(at for at, count in enumerate(numbers) if 2 * count > usual_numbers)

    def is_known(at: int) -> bool:
        corner = next(filter(None, rows[at]))
        is_repeated = any(corner in row[:1] for row in rows[at + 1 : at + 2])  # as mothur's label
        is_first_word = key(corner) == "label" or is_a(headings.RANK, corner)
        return is_first_word or (names_rows(corner) and not is_repeated)

    def merit(at: int) -> tuple[int, ...]:
        names = len(set(rows[at]) - {""})
        return min(names, usual_fill - 1), is_known(at), -numbers[at], names == filled[at], at

    candidates = [at for at in range(first) if filled[at] >= min(usual_fill - 1, usual_numbers)]
    if not candidates or is_known(first):  # sample ids can be numbers
        candidates.append(first)
    return max(candidates, key=merit)


def _below_classes(rows: Sequence[list[str]], top: int) -> int:
    """The row of ids, if what was taken for the header is one of the classes above it."""
    is_repeated = is_class_row(rows[top])
    if not is_repeated and (names_rows(rows[top][0]) or not all(map(is_number, rows[top][1:]))):
        return top
    for at, (name, *cells) in enumerate(rows[top + 1 : top + _MOST_CLASS_ROWS], top + 1):
        if looks_like_taxon(name) or re.search(r"[\d|;]", name):
            break
        if len(cells) < 4 or len(set(cells) - {""}) < len(cells):
            continue
        is_named = names_rows(name) or is_a(headings.SUBJECT, name)
        is_last = at + 1 < len(rows) and looks_like_taxon(rows[at + 1][0])
        are_digits = all(map(str.isdecimal, cells))
        if all(map(is_words, cells)) or is_named or (is_repeated and are_digits and is_last):
            return at
    return top


def _is_subheading(row: list[str]) -> bool:
    """A row of comments, units or group names between the header and the data."""
    rest = [cell for cell in row[1:] if cell]
    if row[0].startswith("#") or not row[0]:
        return not any(map(is_number, rest))
    return bool(rest) and all(map(is_words, rest)) and 2 * len(set(rest)) <= len(rest)


def _aligned(header: list[str], body: Sequence[list[str]]) -> list[str]:
    """`header` as wide as the rows. R's write.table leaves out the cell above the ids."""
    width = median_low(map(len, body))
    if width != len(header) + 1:
        return header
    ends_in_text = not any(is_number(row[-1]) for row in body)
    is_complete = names_rows(header[0]) or not header[0]
    if is_complete or (ends_in_text and not describes_rows(header[-1])):
        return [*header, ""]
    return ["", *header]
