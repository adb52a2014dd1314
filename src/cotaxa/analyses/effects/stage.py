"""The workflow's `effects` stage, and the files that it writes."""

from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
from scipy.stats import chi2_contingency
from threadpoolctl import threadpool_limits

from cotaxa.analyses.effects import Settings
from cotaxa.analyses.effects.estimate import estimate_effects
from cotaxa.analyses.effects.result import COLUMNS, Effects
from cotaxa.analyses.effects.samples import (
    NothingTestedError,
    checked_load,
    design_columns,
    prepare,
)
from cotaxa.analyses.effects.terms import FEWEST_IN_LEVEL, typed
from cotaxa.analyses.labelled import labelled
from cotaxa.files import write_tsv
from cotaxa.latent.observations import TooSmallError
from cotaxa.study.candidates import BATCH_WORDS
from cotaxa.study.columns import MOST_LEVELS, as_categories, as_labels, parse
from cotaxa.study.dataset import Dataset
from cotaxa.study.design import Design
from cotaxa.study.subjects import number_subjects
from cotaxa.tables.names import words
from cotaxa.tables.table import Table

MOST_BATCHES_PER_SUBJECT = 2
"""On average. Subjects that are spread more widely stay the units."""
SAMPLES_PER_BATCH = 8
CONFOUNDED = 0.01
"""The p-value below which a batch goes with the group."""


@dataclass(frozen=True)
class EffectsResult:
    effects: Effects | None
    skipped: str
    """Why there are no effects."""
    time_units: dict[str, str]
    """By the name of the time's column, its unit, if that is known."""
    unused_group: str
    """The name of a group that has too many levels to compare."""
    batch: str
    """The name of an undeclared column whose batches count as the subjects."""
    added: tuple[str, ...]
    """The undeclared batches that go with the group, and were adjusted for."""


def run(dataset: Dataset, settings: Settings, *, seed: int, threads: int = 1) -> EffectsResult:
    table, design, unused = dataset.table, dataset.design, ""
    reference, load = _named(table, settings)
    load = design.load if load is None else load
    units = {} if design.time is None else {str(design.time.name): design.time_unit}
    group = design.group
    if group is not None and group.nunique() > min(group.count() / 2, MOST_LEVELS):
        design, unused = replace(design, group=None), str(group.name)
    batch = _nested_batch(design, table.metadata)
    if batch:
        design = replace(design, subject=as_categories(table.metadata[batch]))
    added = {} if batch else _confounded_batches(design, table.metadata)
    design = replace(design, covariates=design.covariates.assign(**added))
    try:
        with threadpool_limits(1):
            found = estimate_effects(prepare(table.data, design, reference, load), settings.fdr)
    except (TooSmallError, NothingTestedError) as error:
        return EffectsResult(None, str(error), units, unused, batch, tuple(added))
    if batch:
        found = replace(found, unit="batches")
    return EffectsResult(found, "", units, unused, batch, tuple(added))


def check(dataset: Dataset, settings: Settings) -> None:
    """Refuse a misspelt reference or an unusable load, before any stage has run."""
    reference, load = _named(dataset.table, settings)
    if (load := dataset.design.load if load is None else load) is not None:
        checked_load(load)
    if reference:
        typed(design_columns(dataset.design), reference)


def _named(table: Table, settings: Settings) -> tuple[dict[str, str], pd.Series | None]:
    reference = {str(table.column(name).name): level for name, level in settings.reference.items()}
    return reference, parse(table.column(settings.load)) if settings.load else None


def _nested_batch(design: Design, metadata: pd.DataFrame) -> str:
    """The coarsest column named like a batch whose batches each hold one group.

    The groups then differ by their batches too, and only other batches show how much that is.
    """
    if design.group is None:
        return ""
    sizes = {}
    for name, column in _undeclared_batches(design, metadata).items():
        batches = number_subjects(column, len(column))
        in_group = pd.Series(batches).groupby(design.group.array, observed=True).unique()
        is_nested = in_group.map(len).sum() == in_group.explode().nunique()
        spans = pd.Series(batches).groupby(design.subjects).nunique().mean()
        is_coarser = spans < MOST_BATCHES_PER_SUBJECT and batches.max() + 1 < design.n_subjects
        if is_nested and is_coarser and in_group.map(len).min() >= FEWEST_IN_LEVEL:
            sizes[name] = batches.max()
    return min(sizes, key=sizes.__getitem__, default="")


def _confounded_batches(design: Design, metadata: pd.DataFrame) -> dict[str, pd.Series]:
    """The columns named like a batch that go with the group, and yet leave it to be compared."""
    found: dict[str, pd.Series] = {}
    if design.group is None:
        return found
    for name, column in _undeclared_batches(design, metadata).items():
        batches = as_categories(column.fillna("unknown"))
        cells = pd.DataFrame({"batch": batches, "group": design.group, "subject": design.subjects})
        cells = cells.drop_duplicates()  # a subject counts once in each of its batches
        counts = pd.crosstab(cells["batch"], cells["group"]).to_numpy()
        if 1 < len(counts) <= len(column) / SAMPLES_PER_BATCH and counts.shape[1] > 1:
            in_mixed = counts.sum(axis=1) - counts.max(axis=1)
            if in_mixed.sum() >= FEWEST_IN_LEVEL and chi2_contingency(counts).pvalue < CONFOUNDED:
                found[name] = batches
    return found


def _undeclared_batches(design: Design, metadata: pd.DataFrame) -> dict[str, pd.Series]:
    parts = (design.group, design.subject, design.time)
    declared = {*design.covariates, *(part.name for part in parts if part is not None)}
    return {
        str(name): as_labels(column)
        for name, column in metadata.items()
        if words(str(name)) & BATCH_WORDS and name not in declared
    }


def write(result: EffectsResult, table: Table, folder: Path) -> None:
    """Write `effects/`. Without effects, `effects.tsv` holds only its header."""
    found, folder = result.effects, Path(folder) / "effects"
    rows = pd.DataFrame(columns=COLUMNS) if found is None else found.table
    write_tsv(labelled(rows, table), folder / "effects.tsv")
    if found is None:
        return
    write_tsv(found.terms, folder / "terms.tsv")
    for name in ("pairwise", "overall", "set_aside", "left_out"):
        if len(rows := getattr(found, name)):
            write_tsv(labelled(rows, table) if "taxon" in rows else rows, folder / f"{name}.tsv")
