"""Rows and columns of totals, which spreadsheets add and which are not data."""

import re
from collections.abc import Sequence
from itertools import compress

import numpy as np
from scipy import sparse

from cotaxa.arrays import BoolArray
from cotaxa.tables.headings import STATISTIC, TOTAL, is_a
from cotaxa.tables.lineages import is_lineage
from cotaxa.tables.notes import Note


def without_totals(
    matrix: sparse.sparray, ids: Sequence[str], across: Sequence[str], what: str
) -> tuple[BoolArray, list[Note]]:
    """Which rows of `matrix` are data, and notes on the others. `across` names its columns.

    A row that is named as a total may be empty, above the sum of the rest or equal to it only in
    places, since the table may have changed after it was made. A first or last row under another
    name must equal it.
    """
    named = [at for at, name in enumerate(ids) if _is_named(TOTAL, name)]
    keep = np.array([not _is_named(STATISTIC, name) for name in ids], dtype=bool)
    notes = [
        Note(f"{name!r} is a summary, not a {what}: dropped.") for name in compress(ids, ~keep)
    ]
    compared = np.array([bool(name) and not _is_named(TOTAL, name) for name in across], dtype=bool)
    for at in dict.fromkeys([*named, len(ids) - 1, 0] if ids else []):
        others, alone = keep.copy(), np.arange(len(ids)) == at
        others[[*named, at]] = False
        own, rest = ((mask.astype(float) @ matrix)[compared] for mask in (alone, others))
        is_whole = np.array_equal(rest, np.rint(rest))
        is_close = np.isclose(own, rest, rtol=0 if is_whole else 2e-3, atol=1e-9)
        if at in named or not ids[at]:
            is_total = is_close.all() or (
                at in named
                and (
                    not own.any()
                    or (is_close | (own > rest)).mean() > 0.9
                    or is_close[own > 0].mean() > 0.25
                )
            )
        else:
            is_enough = others.sum() >= 3 and np.count_nonzero(own) >= 4
            is_total = is_enough and is_close.all() and not is_lineage(ids[at])
        if is_total and others.any():
            keep[at] = False
            relation = (
                "the sum of the rest" if is_close.all() else "a total, though not of the rest"
            )
            notes.append(Note(f"{ids[at]!r} is not a {what} but {relation}: dropped."))
        elif at in named:
            text = f"{ids[at]!r} is less than the sum of the rest, so it was kept as a {what}."
            notes.append(Note(text, is_assumption=True))
    return keep, notes


def _is_named(meaning: re.Pattern[str], name: str) -> bool:
    """Most ids end in a digit, which is quicker to see than what they mean."""
    return not name[-1:].isdigit() and is_a(meaning, name)
