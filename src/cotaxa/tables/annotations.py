"""Files with a row for each sample or taxon, metadata and taxonomy, and matching them by id."""

import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import median_high
from typing import NamedTuple, Self

import pandas as pd

from cotaxa.errors import CotaxaError, some
from cotaxa.files import PathLike
from cotaxa.tables import headings, limits
from cotaxa.tables.categories import in_order
from cotaxa.tables.inputs import naming, opened
from cotaxa.tables.lineages import has_ranks
from cotaxa.tables.notes import Note
from cotaxa.tables.numbers import is_number
from cotaxa.tables.table import check_ids
from cotaxa.tables.text.rows import Sheet
from cotaxa.tables.text.sheets import sheets_of

_HEAD_ROWS = 50
_INSDC_MISSING = ("not applicable", "missing", "not collected", "not provided", "restricted access")


class _Parsed(NamedTuple):
    title: str
    header: list[str]
    cells: pd.DataFrame
    """The rows below the header, by line and column number."""
    above: set[str]
    """The cells of the header and of the lines above it."""


class Match(NamedTuple):
    """A column of ids, and the table's id for each of its ids that has one."""

    sheet: _Parsed
    column: int
    pairs: dict[str, str]


@dataclass(frozen=True)
class Annotations:
    name: str
    sheets: list[_Parsed]

    @classmethod
    def of_ids(cls, ids: Iterable[object]) -> Self:
        """Annotations that only list `ids`."""
        cells = pd.DataFrame({0: [str(each).strip() for each in ids]}, dtype=object)
        return cls("", [_Parsed("", ["id"], cells, set())])

    def match(self, ids: Sequence[str]) -> Match:
        """The column that names most of `ids`. One headed as ids is trusted over any other."""
        wanted = set(ids)
        found = []
        for sheet in self.sheets:
            for at, heading in enumerate(sheet.header):
                cells = sheet.cells[at].tolist()
                is_named = headings.is_a(headings.ID, heading)
                is_first = at == 0 or (bool(heading) and not any(sheet.header[:at]))
                pairs = _pair(cells, ids) if is_named or is_first else _pair_strictly(cells, wanted)
                merit = len(pairs) * (4 if is_named else 1), is_named, "meta" in sheet.title.lower()
                found.append((merit, Match(sheet, at, pairs)))
        return max(found, key=lambda each: each[0])[1]

    def rows_for(self, ids: Sequence[str], role: str, of: str) -> tuple[pd.DataFrame, list[Note]]:
        """The other columns as text or categories, by id in the table's spelling, and notes."""
        sheet, at, pairs = self.match(ids)
        own = sheet.cells[at]
        is_marked = sheet.cells[0].str.startswith("#") | own.str.casefold().str.startswith("#q2:")
        is_comment = is_marked & ~own.isin(pairs.keys())
        cells = sheet.cells[~is_comment & (own != "")]
        if not pairs:
            raise CotaxaError(
                f"The {role} matches no {of}: its ids are {some(cells[at]) or 'missing'}, and the "
                f"table's are {some(ids)}. Give both the same {of} ids."
            )
        if lost := [each for each in ids if each in sheet.above and not is_number(each)]:
            raise CotaxaError(
                f"No header stands above the row of {lost[0]!r}. Name every column in a first line."
            )
        check_ids(cells[at].tolist(), f"{role} {of}")
        notes = []
        if at or len(self.sheets) > 1:
            place = f" on sheet {sheet.title!r}" if sheet.title else ""
            column = repr(sheet.header[at]) if sheet.header[at] else at + 1
            notes.append(Note(f"The ids of {self.name} were taken from column {column}{place}."))
        if respelt := [(theirs, ours) for theirs, ours in pairs.items() if theirs != ours]:
            example = f"its {respelt[0][0]!r} was matched to the table's {respelt[0][1]!r}"
            notes.append(Note(f"{self.name} spells {len(respelt):,} ids another way.", example))
        if nameless := int((~is_comment & (own == "")).sum()):
            notes.append(Note(f"Rows of {self.name} that have no id were left out: {nameless:,}."))
        kept = [c for c in cells if c != at and (sheet.header[c] or (cells[c] != "").any())]
        names = pd.Index([sheet.header[c] or f"column {c + 1}" for c in kept], dtype=object)
        if names.has_duplicates:
            raise CotaxaError(
                f"Two columns are named {some(names[names.duplicated()])}. Rename one."
            )
        cells = cells.copy()
        for c in _declared(sheet, at, "#q2:missing", "insdc:missing"):
            cells[c] = cells[c].mask(cells[c].str.casefold().isin(_INSDC_MISSING), "")
        index = [pairs.get(each, each) for each in cells[at]]
        for c in _declared(sheet, at, "#q2:types", "categorical"):
            cells[c] = pd.Categorical(cells[c], ["", *in_order(cells[c])])
        return cells[kept].set_axis(names, axis="columns").set_axis(index), notes


def read_annotations(source: PathLike, skip_sheet: str = "") -> Annotations:
    """Metadata or a taxonomy, from text, a QIIME 2 artifact or the sheets of a workbook."""
    with opened(source) as file, naming(file.name):
        file.check_size(limits.IN_MEMORY_BYTES)
        found = sheets_of(file)
        found = [each for each in found if not skip_sheet or each.title != skip_sheet] or found
        sheets = [sheet for each in found if (sheet := _read_sheet(each))]
        if not sheets:
            raise CotaxaError("It has no rows below a header. Export it again.")
        return Annotations(file.name, sheets)


def _read_sheet(sheet: Sheet) -> _Parsed | None:
    rows: dict[int, list[str]] = {}
    widths, size = [], 0
    for row in sheet.rows():
        rows[row.line] = list(map(sys.intern, row.cells()))
        widths.append(row.width)
        limits.check(size := size + row.width, limits.ANNOTATION_CELLS, "cells")
    if len(rows) < 2:
        return None
    lines, cells = list(rows), list(rows.values())
    top = _header_place(lines[:_HEAD_ROWS], cells[:_HEAD_ROWS])
    header = cells[top]
    if len(header) > 1 and has_ranks(header[1]):  # QIIME 1, mothur and Greengenes write no header
        header, top = ["id", "taxonomy"], top - 1
        header += [""] * (max(map(len, cells)) - 2)
    body = cells[top + 1 :]
    if not body:
        return None
    width = max((len(row) for row in body if not row[0].startswith("#")), default=0)
    is_short = width == len(header) + 1 and top >= 0 and min(widths[top + 1 :]) > widths[top]
    if is_short and header[0] and not headings.is_a(headings.ID, header[0]):  # as R's write.table
        header = ["", *header]
    elif top >= 0:
        header = header + [""] * ((width if sheet.title else min(width, widths[top])) - len(header))
    for line, each in zip(lines[top + 1 :], body, strict=True):
        if len(each) > len(header) and not each[0].startswith("#"):
            raise CotaxaError(
                f"Line {line} has more cells than the header has names. Name every column, and "
                "put quotes around any cell that holds the separator."
            )
    padded = [each[: len(header)] + [""] * (len(header) - len(each)) for each in body]
    above = {cell for each in cells[: top + 1] for cell in each[:1]}
    return _Parsed(sheet.title, header, pd.DataFrame(padded, dtype=object), above)


def _declared(sheet: _Parsed, id_column: int, directive: str, value: str) -> list[int]:
    """The columns to which one of QIIME 2's directive lines gives `value`."""
    lines = sheet.cells[sheet.cells[[0, id_column]].map(str.casefold).eq(directive).any(axis=1)]
    return [at for at, cells in lines.items() if value in map(str.casefold, cells)]


def _header_place(lines: list[int], rows: list[list[str]]) -> int:
    """The first row with enough distinct names, for choice one that has a heading for ids."""
    usual = median_high(len(set(row) - {""}) for row in rows[len(rows) // 2 :])
    uses = Counter(cell for row in rows for cell in set(row))

    def merit(at: int) -> tuple[bool, bool, bool, bool]:
        row = rows[at]
        names = len(set(row) - {""}) + (not row[0])
        is_known = any(
            headings.is_a(headings.ID, cell) and (not place or (uses[cell] == 1 and len(cell) > 7))
            for place, cell in enumerate(row)
        )
        is_known |= sum(bool(headings.rank_prefix(cell)) for cell in set(row)) > 2 and at < 5
        is_comment = row[0].startswith("# ") or (row[0].startswith("#") and names < usual)
        is_title = is_comment or (
            at + 1 < len(rows)
            and (
                lines[at + 1] > lines[at] + 1
                or (not rows[at + 1][0] and len(set(rows[at + 1])) > names)
            )
        )
        is_first_of_r = at == 0 and len(row) + 1 == max(map(len, rows))
        enough = max(min(usual, 2), 0.7 * usual)
        is_full = names + is_first_of_r >= enough
        return (
            is_known and sum(map(bool, row)) >= enough,
            is_full,
            not is_title,
            not row[0].endswith(":"),
        )

    return max(range(len(rows)), key=merit)


def _pair_strictly(cells: Sequence[str], wanted: set[str]) -> dict[str, str]:
    """The matches in a column that is not headed as ids, unless they could be ages or the like."""
    found = [cell for cell in cells if cell in wanted]
    if all(len(cell) < 5 and is_number(cell) for cell in found) and (
        len(set(found)) < max(len(found), 0.9 * len(cells), 0.9 * len(wanted))
    ):
        return {}
    return {cell: cell for cell in found}


def _pair(cells: Sequence[str], ids: Sequence[str]) -> dict[str, str]:
    """Equal ids, then of the rest those that one change of spelling pairs off one to one."""
    pairs = {cell: cell for cell in set(ids).intersection(cells)}
    for theirs, ours in ((_folded, _folded), (_r_name, str)):
        free = _by_key((cell for cell in cells if cell and cell not in pairs), theirs)
        open_ids = _by_key(set(ids) - set(pairs.values()), ours)
        pairs |= {cell: open_ids[key] for key, cell in free.items() if key in open_ids}
    if pairs or not ids:
        return pairs
    # Bracken and MetaPhlAn name samples after their files, so all share an ending.
    for cut in reversed(list(re.finditer(r"[._-]", ids[0]))):
        ending = ids[0][cut.start() :]
        if not all(each.endswith(ending) for each in ids):
            break
        if found := {each.removesuffix(ending) for each in ids}.intersection(cells):
            return {cell: cell + ending for cell in cells if cell in found}
    return {}


def _by_key(names: Iterable[str], key: Callable[[str], str]) -> dict[str, str]:
    keyed = [(key(name), name) for name in names]
    uses = Counter(each for each, _ in keyed)
    return {each: name for each, name in keyed if uses[each] == 1}


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def _r_name(name: str) -> str:
    """`name` as R's make.names rewrites it in a header.

    >>> _r_name("10-a"), _r_name("S 1")
    ('X10.a', 'S.1')
    """
    return re.sub(r"[^\w.]", ".", name if name[0].isalpha() else f"X{name}")
