"""Filters on samples and taxa, applied in the order given, with a ledger of what each left."""

import math
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cotaxa.arrays import Array, BoolArray
from cotaxa.errors import CotaxaError, nearest_names, some
from cotaxa.tables.names import fold, words
from cotaxa.tables.notes import Note, Removal
from cotaxa.tables.table import Table

Step = Mapping[str, Any]

SKIPPED_DEPTH = "relative depth: skipped for proportions"

FEWEST_OCCURRENCES = 5
"""A small group does not lower the filter below this: no test could use so rare a taxon."""

_DROP_EMPTY = "drop empty samples and taxa"
_MOST_CATEGORIES = 8
_IMPERSONAL = words(
    "body site habitat area tissue organ material sample specimen env environment biome type kind "
    "group arm cohort treatment condition diagnosis disease health status class diet sex gender "
    "weight bmi ibd diabetes antibiotics country region season time timepoint visit day week "
    "month batch plate run lane"
)
"""The values of a column that is named in these words alone describe samples, and name nobody."""
_UNITS = {
    "depth": "a number of reads, such as 1000",
    "relative_depth": "a share of the median depth from 0 to 1, such as 0.1",
    "prevalence": "a share of the samples from 0 to 1, such as 0.1 for 10%",
    "group_prevalence": "a share of a group's samples from 0 to 1, such as 0.1 for 10%",
    "occurrences": "a whole number of samples, such as 5",
    "most_abundant": "a whole number of taxa, such as 500",
}
_TRUTH = {True: ("true", "t", "yes", "y", "on", "1"), False: ("false", "f", "no", "n", "off", "0")}


class _Outcome(NamedTuple):
    title: str
    table: Table
    remedy: str


def apply_filters(
    table: Table, steps: Sequence[Step], groups: Sequence[pd.Series] = ()
) -> tuple[Table, pd.DataFrame]:
    """Filter samples and taxa. Each step sees what the steps before it left.

    Parameters
    ----------
    table : Table
        The table as read.
    steps : sequence of mappings
        One name and setting each: `keep`, `drop`, `depth`, `relative_depth`, `prevalence`,
        `group_prevalence`, `occurrences` or `most_abundant`. Samples and taxa that end up empty
        are then dropped.
    groups : sequence of Series, optional
        Labels by sample id. Only the size of the smallest group is used, by `group_prevalence`.

    Returns
    -------
    table : Table
        What is left. Its `dropped` names what each step removed.
    ledger : DataFrame
        The `step`, and the `samples`, `taxa` and `reads` left after it.

    Examples
    --------
    >>> table = Table.from_frame(pd.DataFrame({"a": [9, 8, 1], "b": [5, 7, 0], "c": [0, 0, 2]}))
    >>> apply_filters(table, [{"depth": 10}])[1]
                              step  samples  taxa  reads
    0                      as read        3     3     32
    1            at least 10 reads        2     3     29
    2  drop empty samples and taxa        2     2     29
    """
    if shortage := _shortage(table):
        raise CotaxaError(
            f"The table has {shortage}, and dependence needs at least 2 samples and 2 taxa. "
            "Give a table with more, such as the merged profiles of all samples."
        )
    as_read = table
    ledger = [("as read", *table.shape, table.total)]
    for number, step in enumerate(steps, 1):
        name, setting = _checked(step, number)
        if name in ("keep", "drop"):
            outcome = _by_metadata(table, as_read, name, setting)
        elif name in ("depth", "relative_depth"):
            outcome = _by_depth(table, name, setting)
        elif name == "most_abundant":
            outcome = _by_abundance(table, int(setting))
        elif name == "group_prevalence":
            outcome = _by_smallest_group(table, setting, groups)
        else:
            outcome = _by_presence(table, name, setting)
        if shortage := _shortage(outcome.table):
            raise CotaxaError(
                f"Filter {number} ({name}: {outcome.title}) leaves {shortage}, and at least "
                f"2 samples and 2 taxa are needed. {outcome.remedy}"
            )
        table = _with_removals(outcome.table, outcome.title, table)
        ledger.append((outcome.title, *table.shape, table.total))
    filled = table.subset(np.diff(table.matrix.indptr) > 0, _occurrences(table) > 0)
    table = _with_removals(filled, _DROP_EMPTY, table)
    ledger.append((_DROP_EMPTY, *table.shape, table.total))
    return table, pd.DataFrame(ledger, columns=["step", "samples", "taxa", "reads"])


def _with_removals(table: Table, step: str, before: Table) -> Table:
    """`table` with a record of what it has lost since `before`."""
    found = (
        Removal(step, "sample", tuple(before.sample_ids.difference(table.sample_ids, False))),
        Removal(step, "taxon", tuple(before.taxon_ids.difference(table.taxon_ids, False))),
    )
    return replace(table, removals=(*table.removals, *(each for each in found if each.ids)))


def _checked(step: Step, number: int) -> tuple[str, Any]:
    if not isinstance(step, Mapping) or len(step) != 1:
        raise CotaxaError(
            f"Filter {number} is {step!r}. Write one name and value a step, as in 'depth: 1000'."
        )
    ((name, setting),) = step.items()
    if name in ("keep", "drop"):
        wanted, valid = "columns and values, as in {site: stool}", isinstance(setting, Mapping)
        valid = valid and bool(setting)
    elif name in _UNITS:
        wanted = _UNITS[name]
        valid = isinstance(setting, Real) and not isinstance(setting, bool)
        valid = valid and 0 <= setting <= (1 if "share" in wanted else 2**63)
        valid = valid and ("whole" not in wanted or setting == int(setting))
    else:
        nearest = nearest_names(name, ["keep", "drop", *_UNITS])
        raise CotaxaError(f"There is no filter {name!r}. The nearest are {nearest}.")
    if not valid:
        raise CotaxaError(f"Filter {number} ({name}) needs {wanted}, not {setting!r}.")
    return name, setting


def _shortage(table: Table) -> str:
    """What the table has too little of, or nothing if it can be analysed."""
    samples = np.count_nonzero(np.diff(table.matrix.indptr))
    taxa = np.count_nonzero(_occurrences(table))
    if not samples:
        return "no samples or taxa with any reads"
    if samples < 2:
        return "only 1 sample with any reads"
    return "only 1 taxon with any reads" if taxa < 2 else ""


def _occurrences(table: Table) -> Array:
    return np.bincount(table.matrix.indices, minlength=table.shape[1]).astype(np.float64)


def _by_depth(table: Table, name: str, setting: float) -> _Outcome:
    if table.kind == "proportions":
        if name == "depth":
            raise CotaxaError(
                "The depth filter needs read counts, and this table holds proportions. "
                "Remove that filter, or give the counts."
            )
        note = "Samples were not filtered by depth, because the table holds proportions."
        return _Outcome(SKIPPED_DEPTH, table.with_notes(note), "")
    depths = table.matrix.sum(axis=1)
    unit = 1.0 if name == "depth" else float(np.median(depths[depths > 0]))
    least = _ceiling(setting * unit)
    title = f"at least {least:,} reads"
    if name == "relative_depth":
        title += f" ({setting * 100:g}% of the median depth)"
    return _Outcome(title, table.subset(samples=depths >= least), _remedy(name, depths, unit))


def _by_presence(table: Table, name: str, setting: float) -> _Outcome:
    present = _occurrences(table)
    unit = 1 if name == "occurrences" else table.shape[0]
    least = _ceiling(setting * unit)
    title = f"taxa in at least {least:,} of {table.shape[0]:,} samples"
    if name != "occurrences":
        title += f" ({setting * 100:g}%)"
    return _Outcome(title, table.subset(taxa=present >= least), _remedy(name, present, unit))


def _by_smallest_group(table: Table, share: float, groups: Sequence[pd.Series]) -> _Outcome:
    """Keep a taxon that would be common enough if all its samples were in the smallest group.

    Where they really are is not looked at, since that would select for chance differences.
    """
    samples = table.shape[0]
    sizes = [size for each in groups for size in each[table.sample_ids].value_counts() if size]
    smallest = min(sizes, default=samples)
    least = max(_ceiling(share * smallest), FEWEST_OCCURRENCES)
    if least >= _ceiling(share * samples):
        return _by_presence(table, "group_prevalence", share)
    title = f"taxa in at least {least:,} of {samples:,} samples"
    title += f" ({share * 100:g}% of the smallest group, and no fewer than {FEWEST_OCCURRENCES})"
    remedy = "Lower group_prevalence, or give `occurrences` in its place."
    return _Outcome(title, table.subset(taxa=_occurrences(table) >= least), remedy)


def _by_abundance(table: Table, most: int) -> _Outcome:
    """Taxa are ranked by their mean share of a sample, so that deep samples do not decide."""
    depths = table.matrix.sum(axis=1)
    shares = np.divide(1, depths, out=np.zeros(len(depths)), where=depths > 0) @ table.matrix
    keep = np.zeros(table.shape[1], dtype=bool)
    keep[np.lexsort((np.asarray(table.taxon_ids), -shares))[:most]] = True
    title = f"at most the {most:,} most abundant taxa"
    return _Outcome(
        title, table.subset(taxa=keep), f"Set most_abundant to {max(most + 1, 2)} or more."
    )


def _ceiling(value: float) -> int:
    """The ceiling, such that 7% of 100 is 7 although the product is 7.000000000000001."""
    return math.ceil(round(value, 8))


def _remedy(name: str, scores: Array, unit: float) -> str:
    """The strictest setting that keeps two samples or taxa, and the one that keeps half."""
    ranked = np.sort(scores[scores > 0])[::-1]
    things = "samples" if name.endswith("depth") else "taxa"
    options = []
    for score in dict.fromkeys([ranked[1], ranked[max(len(ranked) // 2, 1)]]):
        setting = math.floor(score / unit * 1e5) / 1e5
        options.append(
            f"{setting:.12g} keeps {(scores >= _ceiling(setting * unit)).sum():,} {things}"
        )
    return f"Lower {name}: {', and '.join(options)}."


def _by_metadata(table: Table, as_read: Table, name: str, rules: Mapping[Any, Any]) -> _Outcome:
    """`keep` wants every column to match; `drop` removes a sample if any column does."""
    matches, titles, present = [], [], []
    for column, given in rules.items():
        values = list(given) if isinstance(given, list | tuple) else [given]
        cells = _cells(as_read, str(column))
        found = [_matching(cells, value) for value in values]
        chosen = np.any([np.zeros(len(cells), dtype=bool), *found], axis=0)
        for value in (value for value, where in zip(values, found, strict=True) if not where.any()):
            _refuse_absent(value, cells, chosen, name)
            absent = f"No sample has one of the values to keep in column {cells.name!r}."
            table = table.with_notes(Note(absent, repr(value)))
        matches.append(table.sample_ids.isin(cells.index[chosen]))
        titles.append(f"{cells.name} is {_public_values(cells, chosen)}")
        left = cells[table.sample_ids].value_counts()
        present.append(f"{cells.name} holds {some(left.index, 5) or 'nothing'}")
    keep = np.all(matches, axis=0) if name == "keep" else ~np.any(matches, axis=0)
    title = f"{name} samples whose {(' and ' if name == 'keep' else ' or ').join(titles)}"
    remedy = f"Change or remove it: before this step, {'; '.join(present)}."
    return _Outcome(title, table.subset(samples=keep), remedy)


def _public_values(cells: pd.Series, chosen: BoolArray) -> str:
    """The chosen values, for the report. Any that may name a sample or a person are counted."""
    values, distinct = cells[chosen].fillna("").unique(), cells.nunique(dropna=False)
    heading = words(str(cells.name))
    is_category = (
        heading <= _IMPERSONAL and heading - {"sample", "specimen"} and distinct <= _MOST_CATEGORIES
    )
    are_answers = set(map(fold, values)) <= {"", "yes", "no", "true", "false"}
    if is_category or are_answers:
        return some(values, 5)
    return f"among {len(values):,} of its {distinct:,} values"


def _cells(table: Table, column: str) -> pd.Series:
    if fold(column) == "sample id" and "sample id" not in map(fold, table.metadata.columns):
        return table.sample_ids.to_series()
    return table.column(column).astype(object)


def _matching(cells: pd.Series, value: object) -> BoolArray:
    """Where `cells` hold `value`. YAML makes booleans of yes and no, and numbers of digits."""
    if value is None or value == "":
        return np.asarray(cells.isna())
    texts = cells.fillna("").astype(str).str.casefold()
    if isinstance(value, bool):
        found = texts.isin(_TRUTH[value])
    elif isinstance(value, Real):
        found = pd.to_numeric(texts.str.replace(",", "."), errors="coerce") == value
    else:
        found = texts == unicodedata.normalize("NFC", str(value)).strip().casefold()
    return np.asarray(found)


def _refuse_absent(value: object, cells: pd.Series, chosen: BoolArray, name: str) -> None:
    """Refuse a value that never occurs, unless it is just another wording to keep.

    It is one if the rest of its list found samples, and it is no near miss of a value left out.
    """
    nearest = nearest_names(value, cells.dropna().unique())
    message = f"No sample has the value {value!r} in column {cells.name!r}. " + (
        f"The nearest values are {nearest}." if nearest else "That column is empty."
    )
    left_out = [fold(each) for each in cells[~chosen].dropna().unique()]
    if name == "drop" or not chosen.any() or get_close_matches(fold(value), left_out, cutoff=0.75):
        raise CotaxaError(message)
