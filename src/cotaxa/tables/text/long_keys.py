"""Which columns of a long table hold its samples, its taxa and its values."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from cotaxa.tables import headings
from cotaxa.tables.headings import MEASURES, is_a, measure_rank, rank_prefix
from cotaxa.tables.names import looks_like_taxon, words
from cotaxa.tables.text.head import Head
from cotaxa.tables.text.layout import are_row_numbers

RANKS_TOGETHER = -1
"""The number of an added column of cells, which joins the columns of ranks."""

_FILE = re.compile(r"file(name)?|barcode|query(name)?")
_OTHER_FEATURE = re.compile(r"genome|organism|contig|pathway|gene")
_MOST_NUMERIC_COLUMNS = 12


class Keys(NamedTuple):
    sample: int
    taxon: int
    is_sure: bool
    """Whether anything shows which is which."""


def value_column(head: Head) -> int | None:
    """The column of numbers that is named as the best measure, or else the only one."""
    has_row_numbers = are_row_numbers(head.header[0], head.columns[0])
    numeric = {at: head.header[at] for at in head.numeric if at or not has_row_numbers}
    ranks = {at: measure_rank(name) for at, name in numeric.items()}
    ranks |= {at: len(MEASURES) - 1 for at in numeric if head.keys[at] in ("value", "n")}
    if min(ranks.values(), default=0) == len(MEASURES) and len(numeric) <= _MOST_NUMERIC_COLUMNS:
        ranks = {at: min(map(measure_rank, {name, *words(name)})) for at, name in numeric.items()}
    if measures := [at for at, rank in ranks.items() if rank < len(MEASURES)]:
        return min(measures, key=lambda at: (_is_per_sample(head, at), ranks[at]))
    left = [at for at, name in numeric.items() if not (_holds_ids(name) or _holds_facts(name))]
    return left[0] if len(left) == 1 else None


def key_columns(head: Head, cells: pd.DataFrame, value: int) -> Keys | None:
    """The columns of samples and of taxa: ids that repeat, and together tell the rows apart."""
    titles = {at: head.header[at] if at >= 0 else "" for at in cells if at != value}
    evidence = {at: taxon_evidence(head, cells, at) for at in titles}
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
            return Keys(sample, taxon, bool(named or taxa))
    # Rows that repeat a pair are refused as such if the headings leave no doubt, or they are few.
    if pairs and ((named and taxa) or cells.duplicated(list(pairs[0])).mean() < 0.1):
        return Keys(*pairs[0], is_sure=True)
    return None


def taxon_evidence(head: Head, cells: pd.DataFrame, at: int) -> int:
    """0 for a column that does not name taxa, and the more the better it serves as their id."""
    if at == RANKS_TOGETHER:
        return 2
    name, distinct = head.header[at], cells[at][:200].unique()
    if is_a(headings.RANK_PATH, name) or is_a(headings.ID_PATH, name):
        return 1
    if is_a(headings.TAXID, name):
        return 3
    if is_a(headings.FEATURE, name):
        return 5
    if rank_prefix(name) or is_a(_OTHER_FEATURE, name):
        return 1
    are_taxa = 2 * sum(map(looks_like_taxon, distinct)) > len(distinct)
    return 4 if are_taxa or is_a(headings.LINEAGE, name) else 0


def described_by(cells: pd.DataFrame, key: int) -> list[int]:
    """The columns that have one value for each id in column `key`."""
    codes = pd.factorize(cells[key])[0]
    first = np.unique(codes, return_index=True)[1][codes]
    return [at for at in cells if np.array_equal(column := cells[at].to_numpy(), column[first])]


def _holds_ids(heading: str) -> bool:
    return headings.names_rows(heading) or is_a(headings.SUBJECT, heading)


def _holds_facts(heading: str) -> bool:
    return headings.describes_rows(heading) or is_a(headings.SAMPLE_VARIABLE, heading)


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
