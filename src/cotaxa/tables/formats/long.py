"""Long tables, with a row for each sample and taxon, as from psmelt, kaiju2table or CoverM."""

import re
import sys
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from unicodedata import normalize

import numpy as np
import pandas as pd
from scipy import sparse

from cotaxa.arrays import IntArray
from cotaxa.errors import CotaxaError, some
from cotaxa.tables import limits
from cotaxa.tables.formats.source import InputFile
from cotaxa.tables.headings import (
    ID_PATH,
    MEASURES,
    RANK,
    RANK_PATH,
    is_a,
    lineages_in,
    measure_rank,
    rank_prefix,
)
from cotaxa.tables.names import ABOUT_TAXA, fold, looks_like_taxon, words
from cotaxa.tables.notes import Note
from cotaxa.tables.numbers import is_number
from cotaxa.tables.raw import RawTable
from cotaxa.tables.text.head import Head
from cotaxa.tables.text.layout import Layout
from cotaxa.tables.text.long_keys import (
    RANKS_TOGETHER,
    described_by,
    key_columns,
    taxon_evidence,
    value_column,
)
from cotaxa.tables.text.rows import Row
from cotaxa.tables.text.values import Values

_CELLS_TO_JUDGE = 500_000
_MOST_COLUMNS = 2000


def recognises(source: InputFile) -> bool:
    head = source.head
    if not 3 <= len(head.header) <= _MOST_COLUMNS or (value := value_column(head)) is None:
        return False
    cells = _cells(head, islice(head.rows([value]), _CELLS_TO_JUDGE // len(head.header)))
    if (keys := key_columns(head, cells, value)) is None:
        return False
    # In a wide table with two columns of ids, the other numbers vary with both.
    steady = {0, value, *described_by(cells, keys.sample), *described_by(cells, keys.taxon)}
    varying = [head.header[at] for at in head.numeric if at not in steady]
    unknown = [name for name in varying if measure_rank(name) == len(MEASURES)]
    unknown = [name for name in unknown if not words(name) & ABOUT_TAXA]
    return len(unknown) < 3 and not any(map(looks_like_taxon, unknown))


def read(source: InputFile) -> RawTable:
    head, value = source.head, value_column(source.head)
    assert value is not None
    if is_number(head.header[value]):  # There is no header, and the first row was taken for one.
        head = replace(head, header=[""] * len(head.header), body_line=head.body_line - 1)
    values = Values(Layout([], {value: head.header[value]}), len(head.header))
    cells = _cells(head, head.rows([value]), values)
    numbers, faults, notes = values.finish()
    if (keys := key_columns(head, cells, value)) is None:
        raise CotaxaError(
            "It starts as a long table, but no two columns tell all its rows apart. Head the "
            "columns sample, taxon and count."
        )
    pair = [keys.sample, keys.taxon]
    for at in pair:
        cells[at], spelling = _one_spelling(cells[at])
        notes += spelling
    if (nameless := (cells[keys.sample] == "")).any():
        raise CotaxaError(
            f"Line {nameless.idxmax()} has no sample id. Give it one, or remove the line."
        )
    if (twice := cells.duplicated(pair)).any():
        sample, taxon = cells.loc[twice.idxmax(), pair]
        raise CotaxaError(
            f"Duplicate row for sample {sample!r} and taxon {taxon!r}, on line {twice.idxmax()}. "
            "Give each taxon its own id, or add the rows together."
        )
    (columns, samples), (rows, taxa) = (_ids(cells[at]) for at in pair)
    filled = numbers.tocoo()
    places = rows[filled.row], columns[filled.row]

    others = cells.drop(columns=value).apply(_folded)
    of_samples = [at for at in described_by(others, keys.sample) if at not in pair]
    of_taxa = [at for at in described_by(others, keys.taxon) if at not in pair]
    ranks = [at for at in of_taxa if at >= 0 and _states_ranks(head.header[at])]
    of_taxa = [
        at
        for at in of_taxa
        if at not in of_samples or at in ranks or taxon_evidence(head, cells, at)
    ]
    of_taxa += [keys.taxon] if ranks else []  # the names or lineages that the ranks are of
    text = "The table is long: samples are in {}, taxa in {} and values in {}. Absent pairs are 0."
    text = text.format(*(_title(head, at) for at in (*pair, value)))
    return RawTable(
        sparse.csr_array((filled.data, places), shape=(len(taxa), len(samples))),
        taxa,
        samples,
        _about(head, cells[of_taxa], rows),
        _about(head, cells[[at for at in of_samples if at not in of_taxa]], columns),
        taxa_in="rows" if keys.is_sure else None,
        is_relative=values.is_percent,
        notes=[*head.notes, Note(text, is_assumption=not keys.is_sure), *notes],
        faults=faults.assign(row=rows[faults["row"]], column=columns[faults["row"]]),
        sheet=head.sheet.title,
    )


def _cells(head: Head, rows: Iterable[Row], values: Values | None = None) -> pd.DataFrame:
    """The text of `rows`, by line and column number. They are added to `values` on the way."""
    width, texts, lines = len(head.header), [], []
    for row in rows:
        cells = tuple(map(sys.intern, row.cells()[:width]))
        texts.append(cells + ("",) * (width - len(cells)))
        lines.append(row.line)
        limits.check(len(texts) * width, limits.ANNOTATION_CELLS, "cells")
        if values:
            values.add(texts[-1][0], row)
    frame = pd.DataFrame(texts, lines, range(width), dtype=object)
    ranks = {at: name for at, name in enumerate(head.header) if rank_prefix(name)}
    if len(set(ranks.values())) == len(ranks) > 1:
        codes = frame.groupby(list(ranks), sort=False).ngroup()
        lineages = lineages_in(frame[list(ranks)].drop_duplicates().rename(columns=ranks))
        frame[RANKS_TOGETHER] = np.array(lineages, dtype=object)[codes]
    return frame


def _states_ranks(heading: str) -> bool:
    return any(is_a(meaning, heading) for meaning in (RANK, RANK_PATH, ID_PATH))


def _folded(cells: pd.Series) -> pd.Series:
    """`cells` without the differences that come from typing the same word in many rows."""
    return cells.map({each: fold(normalize("NFKC", each)).rstrip(".") for each in cells.unique()})


def _one_spelling(ids: pd.Series) -> tuple[pd.Series, list[Note]]:
    """Ids that look the same are one. Those that differ in letter case or the like are noted."""
    first: dict[str, str] = {}
    same = {
        each: first.setdefault(" ".join(normalize("NFC", each).split()), each)
        for each in ids.unique()
    }
    distinct = pd.Series(list(first.values()), dtype=object)
    alike = distinct[_folded(distinct).duplicated(keep=False)]
    note = Note("Some ids are spelt almost alike, but were kept apart.", some(alike, 4), True)
    return ids.map(same), [note] if len(alike) else []


def _title(head: Head, at: int) -> str:
    return "the ranks" if at == RANKS_TOGETHER else f"column {head.header[at] or at + 1!r}"


def _about(head: Head, cells: pd.DataFrame, codes: IntArray) -> pd.DataFrame:
    """The named columns of `cells`, with one row for each of the ids that `codes` number."""
    firsts = np.unique(codes, return_index=True)[1]
    named = {head.header[at]: at for at in cells if at != RANKS_TOGETHER and head.header[at]}
    columns = {name: cells[at].to_numpy()[firsts] for name, at in named.items()}
    return pd.DataFrame(columns, dtype=object)


def _ids(cells: pd.Series) -> tuple[IntArray, list[str]]:
    """Each row's place among the ids. Numbered ids whose rows are scattered are put in order."""
    codes, found = pd.factorize(cells)
    ids = list(found)
    if (np.diff(codes) >= 0).all() or not all(re.search(r"\d", each) for each in ids):
        return codes, ids
    ids.sort(key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name))
    return pd.Index(ids).get_indexer(cells), ids
