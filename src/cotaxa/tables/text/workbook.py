"""The sheets of an Excel workbook, through openpyxl."""

import io
import re
import zipfile
from collections.abc import Iterator
from datetime import datetime, time
from functools import partial
from typing import Any

import openpyxl

from cotaxa.tables import limits
from cotaxa.tables.inputs import Input, refusing_damage
from cotaxa.tables.text.rows import Row, Sheet

_DAMAGED = "It is not a readable workbook. Save it again as .xlsx."
_STRIDE = 128
_EMPTY = [
    re.compile(rb'<(?:\w+:)?%b(?= )(?=[^<>]* r=")[^<>]*(?:/>|>\s*</(?:\w+:)?%b>)' % (tag, tag))
    for tag in (b"c", b"row")
]


def visible_sheets(source: Input) -> list[Sheet]:
    archive = zipfile.ZipFile(io.BytesIO(source.read_bytes()))
    size = sum(member.file_size for member in archive.infolist())
    limits.check(size, limits.IN_MEMORY_BYTES, "bytes")
    file = _without_empty_cells(archive)
    with refusing_damage(_DAMAGED):
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
    visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    return [Sheet(sheet.title, partial(_sheet_rows, sheet)) for sheet in visible]


def _without_empty_cells(archive: zipfile.ZipFile) -> io.BytesIO:
    """openpyxl fills a sheet out to its last cell, even one that holds only a format."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as copy:
        for name in archive.namelist():
            content = archive.read(name)
            for pattern in _EMPTY if "worksheets/" in name else ():
                content = pattern.sub(b"", content)
            copy.writestr(name, content)
    return file


def _sheet_rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # Some programs record a wrong size, which would cut the table.
    with refusing_damage(_DAMAGED):
        for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
            if values := _trimmed(list(values)):
                texts = list(map(_as_text, values))
                fractions = any(type(value) is float and value % 1 for value in values[1:])
                yield Row(line, len(texts), texts, has_fractions=fractions)


def _trimmed(cells: list[object]) -> list[object]:
    """Without blanks at the end. A space in the last column comes after 16,000 empty cells."""
    while cells and not _as_text(cells[-1]).strip():
        del cells[-_STRIDE if cells[-_STRIDE - 1 : -1].count(None) == _STRIDE else -1 :]
    return cells


def _as_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, bool):
        return str(value).upper()
    return "" if value is None else str(value)
