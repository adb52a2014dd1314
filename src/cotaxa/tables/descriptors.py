"""Telling the samples and taxa of a wide table from the rows and columns that describe them.

A numeric descriptor, such as a patient's CRP or an OTU's bootstrap support, shows by its name, its
place and its values, and each sign scores a point or two. A line (a row or a column) is a
descriptor with two points if it lies at an end of the data, and with three anywhere. A line whose
name proves it to be data is never one.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy import sparse

from cotaxa.arrays import Array, BoolArray, IntArray
from cotaxa.errors import some
from cotaxa.tables import headings
from cotaxa.tables.conventions import Naming, sample_naming, taxon_naming, where
from cotaxa.tables.faults import is_blank
from cotaxa.tables.headings import is_a
from cotaxa.tables.notes import Note
from cotaxa.tables.numbers import is_words

_DIGIT = re.compile(r"\d")


@dataclass(frozen=True)
class Side:
    """The would-be samples or taxa of a table."""

    kind: Literal["sample", "taxon"]
    are_rows: bool
    ids: Sequence[str]
    listed: Collection[str]
    """The ids that the metadata, or the taxonomy, has a row for."""
    places: IntArray
    """Where each stands in the file. A gap is a column of text."""
    faults: pd.DataFrame
    """The `own` line, the line `across` it, and the `text` of each faulty cell."""


def find_descriptors(
    matrix: sparse.csr_array, samples: Side, taxa: Side
) -> tuple[BoolArray, BoolArray, list[Note]]:
    """Which rows and columns of a samples-by-taxa `matrix` are descriptors, and notes on them."""
    of_samples = sample_naming(samples.ids, samples.listed)
    of_taxa = taxon_naming(taxa.ids, taxa.listed, taxa.are_rows)
    not_taxa, on_taxa = _judge(matrix.T, taxa, of_taxa, of_samples.usual)
    not_samples, on_samples = _judge(matrix, samples, of_samples, of_taxa.usual & ~not_taxa)
    return not_samples, not_taxa, on_taxa + on_samples


def _judge(
    lines: sparse.sparray, side: Side, naming: Naming, across: BoolArray
) -> tuple[BoolArray, list[Note]]:
    """Which rows of `lines` are descriptors, going by the columns `across` that are data."""
    is_summary = where(side.ids, _is_summary, ~naming.proven)
    is_open = ~naming.proven & ~is_summary
    empty, wordy, gappy = _faulty_lines(side, across)
    reference = naming.usual & ~is_summary & ~empty
    impossible = unusual = is_rare = np.zeros(len(side.ids), dtype=bool)
    if reference.sum() >= 3 and across.any():
        values = lines if across.all() else lines[:, across]
        impossible = _are_fractions(values, reference)
        if is_open.any():
            signs = _signs_in_samples if side.kind == "sample" else _signs_in_taxa
            values = sparse.csr_array(values)
            off_scale, unusual = signs(values, reference)
            if side.kind == "taxon":  # Facts are seldom mostly zeros, and taxa often are.
                is_rare = (2 * np.diff(values.indptr) < across.sum()) & ~unusual & ~gappy
            impossible |= off_scale & is_open
            unusual |= gappy & ~gappy[reference].any()
    points = naming.points + np.where(impossible, 2, unusual)
    # A clade's code, such as ACK-M1, is unlike a name, and can have steady values by chance.
    is_code = where(side.ids, _DIGIT.search, (naming.points == 1) & ~naming.usual & ~gappy)
    points -= (is_rare | (is_code & (side.kind == "taxon"))) & ~impossible & (points == 2)
    points += 2 * _cut_off(side.places, is_open & (wordy | (points >= 3)), naming)
    at_an_end = _at_an_end(reference & (naming.proven | (points < 2)))

    found = is_open & (wordy | (points + at_an_end >= 3) | (empty & (points > 0)))
    is_guess = found & (points == 2) & ~empty & ~wordy
    is_word = where(side.ids, str.isalpha, is_open & at_an_end & ~naming.usual & ~is_rare)
    is_odd = (is_open & (points > 1)) | is_word
    is_odd = (is_odd | impossible) & ~found & ~is_summary
    return found, _notes(side, found & ~is_guess, is_guess, is_odd)


def _is_summary(name: str) -> bool:
    """Totals are told by their sums, later. A line without an id is one, or is refused."""
    return not name or is_a(headings.TOTAL, name) or is_a(headings.STATISTIC, name)


def _at_an_end(is_data: BoolArray) -> BoolArray:
    """Which lines have no other data on one side."""
    before = is_data.cumsum() - is_data
    return np.asarray((before == 0) | (before + is_data == is_data.sum()))


def _cut_off(places: IntArray, is_descriptor: BoolArray, naming: Naming) -> BoolArray:
    """The few lines that text, or a sure descriptor, parts from all the data."""
    runs = places - np.arange(len(places)) + is_descriptor.cumsum()
    usual, proven = (np.bincount(runs, each) for each in (naming.usual, naming.proven))
    return np.asarray(((proven == 0) & (4 * usual < usual.max()))[runs] & ~is_descriptor)


def _faulty_lines(side: Side, across: BoolArray) -> tuple[BoolArray, BoolArray, BoolArray]:
    """Which lines hold no number, which mostly words, and which several faulty cells."""
    faults, length = side.faults[across[side.faults["across"]]], int(across.sum())
    texts = faults[~is_blank(faults)]
    words = texts["own"][np.array([is_words(text) for text in texts["text"]], dtype=bool)]
    counts, wordy = (np.bincount(each, minlength=len(side.ids)) for each in (faults["own"], words))
    return counts == max(length, 1), 2 * wordy > max(length, 2), counts > 1


def _are_fractions(lines: sparse.sparray, reference: BoolArray) -> BoolArray:
    """The few lines that hold fractions, in a table whose other lines hold none."""
    is_fraction = lines.data != np.rint(lines.data)
    if not is_fraction.any():
        return np.zeros(len(reference), dtype=bool)
    fractions, filled = _per_line(lines, is_fraction), _per_line(lines, lines.data > 0)
    whole = reference & (fractions == 0) & (filled > 2)  # A lone share is 100%, which is whole.
    is_counts = whole.sum() >= max(3, 0.6 * (reference & (filled > 2)).sum())
    return np.asarray(is_counts & (fractions >= np.maximum(2, filled / 4)))


def _per_line(lines: sparse.sparray, cells: Array | BoolArray) -> Array:
    """The sum within each line of a value for each stored cell."""
    values = type(lines)((cells, lines.indices, lines.indptr), shape=lines.shape)
    return np.asarray(values.sum(axis=1), dtype=np.float64)


def _rest(lines: sparse.csr_array, reference: BoolArray) -> tuple[Array, Array]:
    """The sum of the data in each column, and for each stored cell that of the other lines."""
    sums = reference.astype(float) @ lines
    return sums, sums[lines.indices] - lines.data * np.repeat(reference, np.diff(lines.indptr))


def _exceed_shares(lines: sparse.csr_array, reference: BoolArray) -> BoolArray:
    """The lines with values well above 1, among data that are proportions."""
    largest = lines.max(axis=1).toarray().ravel()
    are_shares = np.mean(largest[reference] < 1.001) > 0.75 and (largest[reference] % 1).any()
    return np.asarray((largest > 1.5) & (are_shares and np.median(largest[reference]) < 1))


def _signs_in_samples(lines: sparse.csr_array, reference: BoolArray) -> tuple[BoolArray, BoolArray]:
    """The lines that cannot be samples like the others, and those that are unusual for one."""
    taxa = lines.shape[1]
    depths, filled = lines.sum(axis=1), np.diff(lines.indptr)
    sums, others = _rest(lines, reference)
    holds_all = _per_line(lines, lines.data >= others) >= max(5, 0.95 * np.count_nonzero(sums))
    holds_all &= reference.sum() > 3
    usual_depth = np.median(depths[reference])
    are_even = np.mean(np.abs(depths[reference] - usual_depth) <= 0.02 * usual_depth) > 0.7
    occurrences = np.bincount(lines[reference].indices, minlength=taxa)
    is_prevalence = _per_line(lines, lines.data == occurrences[lines.indices]) == np.maximum(
        filled, max(5, int(np.count_nonzero(occurrences)))
    )
    impossible = (are_even & (depths > 1.1 * usual_depth)) | _exceed_shares(lines, reference)
    impossible |= (holds_all | is_prevalence) & ~reference

    # Abundances span orders of magnitude and have zeros, as lengths and scores do not.
    logs = np.log(lines.data)
    mean, square = (_per_line(lines, each) / np.maximum(filled, 1) for each in (logs, logs**2))
    variance = square - mean**2
    is_flat = (variance < np.median(variance[reference]) / 4) & (taxa >= 5)
    zeros_are_usual = np.median(filled[reference]) <= 0.85 * taxa and taxa >= 10
    is_shallow = are_even & (depths > 0) & (depths < 0.9 * usual_depth)
    return impossible, ((filled == taxa) & (is_flat | zeros_are_usual)) | is_shallow | holds_all


def _signs_in_taxa(lines: sparse.csr_array, reference: BoolArray) -> tuple[BoolArray, BoolArray]:
    """The lines that cannot be taxa like the others, and those that are unusual for one."""
    samples = lines.shape[1]
    filled = np.diff(lines.indptr)
    sums, others = _rest(lines, reference)
    whole = 1.02 if sums.max() <= 1.02 else 102
    are_shares = whole / 2 < np.median(sums) and sums.max() <= whole and (lines.data % 1).any()
    overflows = _per_line(lines, others + lines.data > whole) > np.maximum(filled / 2, 2)

    # Abundances are overdispersed, as ages and the codes of groups are not.
    mean = lines.sum(axis=1) / samples
    variance = _per_line(lines, lines.data**2) / samples - mean**2
    are_codes = _per_line(lines, np.isin(lines.data, range(10))) == np.maximum(filled, samples // 4)
    is_steady = ((variance < mean**2 / 2) | (are_codes & (variance <= mean))) & (filled > 0)
    is_steady &= samples >= 5 and is_steady[reference].mean() < 1 / 3
    # The most abundant taxon is often steady too. A fact would seldom only just exceed the next.
    second, first = np.sort(mean)[-2:]
    is_steady &= (mean < first) | (first > 3 * second)
    return (are_shares & overflows) | _exceed_shares(lines, reference), is_steady


def _notes(side: Side, sure: BoolArray, guessed: BoolArray, odd: BoolArray) -> list[Note]:
    def listed(mask: BoolArray) -> str:
        return some((side.ids[at] for at in np.flatnonzero(mask).tolist()), 10)

    is_taxon = side.kind == "taxon"
    these, those, file = (
        ("taxa", "samples", "taxonomy") if is_taxon else ("samples", "taxa", "metadata")
    )
    notes = []
    if sure.any():
        notes.append(Note(f"These were not read as {these}: {listed(sure)}."))
    if guessed.any():
        text = (
            f"These are unlike the {these}, and were taken to describe the {those}: "
            f"{listed(guessed)}. If they are {these}, list them in the {file}."
        )
        notes.append(Note(text, is_assumption=True))
    if odd.any():
        text = (
            f"Some of what was read as {these} is unlike all the rest ({odd.sum():,} of "
            f"{len(odd):,}). Remove from the table whatever is not a {side.kind}"
        )
        public, private = (f"{text}: {listed(odd)}.", "") if is_taxon else (f"{text}.", listed(odd))
        notes.append(Note(public, private, is_assumption=True))
    return notes
