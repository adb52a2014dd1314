"""Long tables, with a row for each sample and taxon, as from psmelt, kaiju2table or CoverM."""

import re
import sys
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
import pandas as pd

from cotaxa.arrays import IntArray
from cotaxa.errors import CotaxaError, some
from cotaxa.tables import headings, limits
from cotaxa.tables.formats.source import InputFile
from cotaxa.tables.headings import MEASURES, is_a, lineages_in, measure_rank, rank_prefix
from cotaxa.tables.names import ABOUT_TAXA, fold, looks_like_taxon, words
from cotaxa.tables.notes import Note
from cotaxa.tables.numbers import is_number
from cotaxa.tables.raw import RawTable
from cotaxa.tables.text.head import Head
from cotaxa.tables.text.layout import are_row_numbers
from cotaxa.tables.text.rows import Row
from cotaxa.tables.text.values import Values

_CELLS_TO_JUDGE = 500_000
_MOST_COLUMNS = 2000
_RANKS_TOGETHER = -1
"""The number of an added column of cells, which joins the columns of ranks."""

_FILE = re.compile(r"file(name)?|barcode|query(name)?")
_OTHER_FEATURE = re.compile(r"genome|organism|contig|pathway|gene")
_MOST_NUMERIC_COLUMNS = 12


class _Keys(NamedTuple):
    sample: int
    taxon: int
    is_sure: bool
    """Whether anything shows which is which."""


def recognises(source: InputFile) -> bool:
    head = source.head
    if not 3 <= len(head.header) <= _MOST_COLUMNS or (value := _value_column(head)) is None:
        return False
    cells = _cells(head, islice(head.rows([value]), _CELLS_TO_JUDGE // len(head.header)))
    if (keys := _key_columns(head, cells, value)) is None:
        return False
    # In a wide table with two columns of ids, the other numbers vary with both.
    steady = {0, value, *_described_by(cells, keys.sample), *_described_by(cells, keys.taxon)}
    varying = [head.header[at] for at in head.numeric if at not in steady]
    unknown = [name for name in varying if measure_rank(name) == len(MEASURES)]
    unknown = [name for name in unknown if not words(name) & ABOUT_TAXA]
    return len(unknown) < 3 and not any(map(looks_like_taxon, unknown))


def read(source: InputFile) -> RawTable:
    head, value = source.head, _value_column(source.head)
    assert value is not None
    if is_number(head.header[value]):  # There is no header, and the first row was taken for one.
        head = replace(head, header=[""] * len(head.header), body_line=head.body_line - 1)
    values = Values({value: head.header[value]}, len(head.header))
    cells = _cells(head, head.rows([value]), values)
    listed = values.finish()
    notes = listed.notes
    if (keys := _key_columns(head, cells, value)) is None:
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

    others = cells.drop(columns=value).apply(_folded)
    of_samples = [at for at in _described_by(others, keys.sample) if at not in pair]
    of_taxa = [at for at in _described_by(others, keys.taxon) if at not in pair]
    ranks = [at for at in of_taxa if at >= 0 and is_a(headings.STATED_RANKS, head.header[at])]
    of_taxa = [
        at
        for at in of_taxa
        if at not in of_samples or at in ranks or _taxon_evidence(head, cells, at)
    ]
    of_taxa += [keys.taxon] if ranks else []  # the names or lineages that the ranks are of
    text = "The table is long: samples are in {}, taxa in {} and values in {}. Absent pairs are 0."
    text = text.format(*(_title(head, at) for at in (*pair, value)))
    return replace(
        listed.pivot(rows, columns, taxa, samples),
        about_rows=_about(head, cells[of_taxa], rows),
        about_columns=_about(head, cells[[at for at in of_samples if at not in of_taxa]], columns),
        taxa_in="rows" if keys.is_sure else None,
        notes=[*head.notes, Note(text, is_assumption=not keys.is_sure), *notes],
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
        frame[_RANKS_TOGETHER] = np.array(lineages, dtype=object)[codes]
    return frame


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
    return "the ranks" if at == _RANKS_TOGETHER else f"column {head.header[at] or at + 1!r}"


def _about(head: Head, cells: pd.DataFrame, codes: IntArray) -> pd.DataFrame:
    """The named columns of `cells`, with one row for each of the ids that `codes` number."""
    firsts = np.unique(codes, return_index=True)[1]
    named = {head.header[at]: at for at in cells if at != _RANKS_TOGETHER and head.header[at]}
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


def _value_column(head: Head) -> int | None:
    """The column of numbers that is named as the best measure, or else the only one."""
    has_row_numbers = are_row_numbers(head.header[0], head.columns[0])
    numeric = {at: head.header[at] for at in head.numeric if at or not has_row_numbers}
    ranks = {at: measure_rank(name) for at, name in numeric.items()}
    ranks |= {at: len(MEASURES) - 1 for at in numeric if head.keys[at] in ("value", "n")}
    if min(ranks.values(), default=0) == len(MEASURES) and len(numeric) <= _MOST_NUMERIC_COLUMNS:
        ranks = {at: min(map(measure_rank, {name, *words(name)})) for at, name in numeric.items()}
    if measures := [at for at, rank in ranks.items() if rank < len(MEASURES)]:
        return min(measures, key=lambda at: (_is_per_sample(head, at), ranks[at]))
    left = [
        at for at, name in numeric.items() if not (_holds_ids(name) or headings.holds_facts(name))
    ]
    return left[0] if len(left) == 1 else None


def _key_columns(head: Head, cells: pd.DataFrame, value: int) -> _Keys | None:
    """The columns of samples and of taxa: ids that repeat, and together tell the rows apart."""
    titles = {at: head.header[at] if at >= 0 else "" for at in cells if at != value}
    evidence = {at: _taxon_evidence(head, cells, at) for at in titles}
    numeric, distinct = set(head.numeric), cells.nunique()
    repeats = distinct <= 0.75 * len(cells)
    ids = [at for at, name in titles.items() if at not in numeric or _holds_ids(name)]
    unknown = [at for at in ids if not evidence[at] and distinct[at] > 1]
    named = [at for at, name in titles.items() if is_a(headings.SAMPLE, name)]
    named = named or [at for at, name in titles.items() if is_a(_FILE, name)]
    samples = sorted(named or [at for at in unknown if repeats[at]], key=lambda at: -distinct[at])
    taxa = sorted(filter(evidence.get, titles), key=lambda at: (-evidence[at], -distinct[at]))
    pairs = [
        (sample, taxon)
        for sample in samples[:5]
        for taxon in (taxa or unknown)[:10]
        if sample != taxon
        # These may be only the first rows, all of one sample or of one taxon.
        and (repeats[sample] or (repeats[taxon] and is_a(headings.FEATURE, titles[taxon])))
        and (repeats[taxon] or (named and taxa) or _is_crossed(cells, sample, taxon))
    ]
    for sample, taxon in pairs:
        if not cells.duplicated([sample, taxon]).any():
            return _Keys(sample, taxon, bool(named or taxa))
    # Rows that repeat a pair are refused as such if the headings leave no doubt, or they are few.
    if pairs and ((named and taxa) or cells.duplicated(list(pairs[0])).mean() < 0.1):
        return _Keys(*pairs[0], is_sure=True)
    return None


def _taxon_evidence(head: Head, cells: pd.DataFrame, at: int) -> int:
    """0 for a column that does not name taxa, and the more the better it serves as their id."""
    if at == _RANKS_TOGETHER:
        return 2
    name, distinct = head.header[at], cells[at][:200].unique()
    if is_a(headings.PATH, name):
        return 1
    if is_a(headings.TAXID, name):
        return 3
    if is_a(headings.FEATURE, name):
        return 5
    if rank_prefix(name) or is_a(_OTHER_FEATURE, name):
        return 1
    are_taxa = 2 * sum(map(looks_like_taxon, distinct)) > len(distinct)
    return 4 if are_taxa or is_a(headings.LINEAGE, name) else 0


def _described_by(cells: pd.DataFrame, key: int) -> list[int]:
    """The columns that have one value for each id in column `key`."""
    codes = pd.factorize(cells[key])[0]
    first = np.unique(codes, return_index=True)[1][codes]
    return [at for at in cells if np.array_equal(column := cells[at].to_numpy(), column[first])]


def _holds_ids(heading: str) -> bool:
    return headings.names_rows(heading) or is_a(headings.SUBJECT, heading)


def _is_per_sample(head: Head, at: int) -> bool:
    """Whether a column is the same in all rows of a sample, as its total of reads is."""
    for name, samples in zip(head.header, head.columns, strict=True):
        if is_a(headings.SAMPLE, name):
            pairs = set(zip(samples, head.columns[at], strict=True))
            return len(pairs) == len(set(samples)) < len(samples)
    return False


def _is_crossed(cells: pd.DataFrame, sample: int, taxon: int) -> bool:
    """Whether several taxa occur in more than one sample."""
    return bool((cells.groupby(taxon)[sample].nunique() > 1).sum() > 1)
