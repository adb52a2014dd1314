"""Making one value of metadata values that differ only in how they were typed."""

import re
import unicodedata
from collections import Counter, defaultdict

import pandas as pd

from cotaxa.errors import some
from cotaxa.tables.categories import respell
from cotaxa.tables.notes import Note
from cotaxa.tables.numbers import Form, is_words, parse_number

_ALLELES = re.compile(r"[a-z]|(?:([a-z]\d?)/?\1)+")
"""Where case is meant, as in the genotypes AA, Aa and aa."""


def tidy_metadata(rows: pd.DataFrame) -> tuple[pd.DataFrame, list[Note]]:
    """`rows` of text with decimal points and one spelling of each word, and notes on changes.

    >>> rows = pd.DataFrame({"bmi": ["22,5", "NA", "19"], "diet": ["vegan", "Vegan", "vegan"]})
    >>> tidy_metadata(rows)[0].to_dict("list")
    {'bmi': ['22.5', 'NA', '19'], 'diet': ['vegan', 'vegan', 'vegan']}
    """
    columns, notes = {}, []
    counted = {name: Counter(cells.tolist()) for name, cells in rows.items()}
    numeric = {name for name, uses in counted.items() if not any(map(is_words, uses))}
    forms = {parse_number(cell)[1] for name in numeric for cell in counted[name]}
    has_commas = Form.DECIMAL_COMMA in forms and Form.DECIMAL_POINT not in forms
    for name, cells in rows.items():
        uses = counted[name]
        changes, note = _numbers(list(uses), has_commas) if name in numeric else ({}, "")
        if not note:
            changes, note = spellings(uses)
        columns[name] = respell(cells, changes) if changes else cells
        if note:
            text = f"In metadata column {name!r}, values are typed in more than one way."
            notes.append(Note(text, note, column=str(name)))
    return pd.DataFrame(columns, index=rows.index), notes


def _numbers(cells: list[str], has_commas: bool) -> tuple[dict[str, str], str]:
    """Numbers with commas or grouped digits, which would otherwise pass for categories.

    In a file that `has_commas` as its only decimal marks, the point of 1.902 marks thousands.
    """
    parsed = {cell: parse_number(cell) for cell in cells}
    forms = {form for _, form in parsed.values()}
    marked = [
        cell
        for cell, (_, form) in parsed.items()
        if (form != Form.TEXT and not re.fullmatch(r"[-+.0-9eE%]+", cell))
        or (has_commas and form in (Form.OPEN_POINT, Form.DECIMAL_COMMA))
    ]
    if not marked:
        return {}, ""
    if Form.DECIMAL_COMMA in forms or (has_commas and Form.OPEN_POINT in forms):
        thousands, is_open = Form.OPEN_POINT, Form.DECIMAL_POINT in forms
    else:
        thousands = Form.OPEN_COMMA
        is_open = thousands in forms and Form.DECIMAL_POINT not in forms
    if is_open:
        return {}, f"the marks in {some(marked)} are ambiguous, so these are text and not numbers"
    is_marked = set(marked)
    changes = {
        cell: f"{value * (1000 if form == thousands else 1):.15g}"
        for cell, (value, form) in parsed.items()
        if form == thousands or cell in is_marked
    }
    return changes, f"numbers such as {marked[0]!r} were read as {changes[marked[0]]}"


def spellings(uses: Counter[str]) -> tuple[dict[str, str], str]:
    """The commonest spelling of each label whose case or spacing varies, and a remark on them.

    Codes keep their case if most of them come in two, as cases `C1` and their controls `c1` may.

    >>> spellings(Counter(["C01", "C01", "c 01", "C1", "0", "0.0", "1.1", "1.10", "Aa", "aa"]))[0]
    {'c 01': 'C01', '0.0': '0'}
    """
    alike, bare = defaultdict(list), {cell: _bare(cell) for cell in uses}
    for cell, _ in uses.most_common():
        alike[bare[cell].casefold()].append(cell)
    differ = {key: len({bare[cell] for cell in cells}) > 1 for key, cells in alike.items()}
    codes = [differ[key] for key in alike if _has_digit(key)]
    are_paired = sum(codes) > max(2, len(codes) / 2)
    changes = {cell: unicodedata.normalize("NFC", cell) for cell in uses if not cell.isascii()}
    remarks = []
    for key, cells in alike.items():
        if len(cells) == 1 or not key:
            continue
        is_meant = _ALLELES.fullmatch(key) or (are_paired and _has_digit(key))
        if is_meant and differ[key]:
            remarks.append(f"{some(cells)} look alike but count as different")
        else:
            changes |= dict.fromkeys(cells[1:], changes.get(cells[0], cells[0]))
            remarks.append(f"{some(cells[1:])} was read as {cells[0]!r}")
    more = f", and so on for {len(remarks) - 3:,} more values" if len(remarks) > 3 else ""
    return changes, "; ".join(remarks[:3]) + more


def _bare(cell: str) -> str:
    """Without a final point, the decimals of a whole number, or spaces but between digits."""
    text = " ".join(unicodedata.normalize("NFKC", cell).split())
    return re.sub(r"(?<!\d) | (?!\d)|\.$", "", re.sub(r"^(-?\d+)\.0+$", r"\1", text))


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))
