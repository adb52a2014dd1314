"""The arguments of a public function, as the `Dataset` that its stage takes."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cotaxa.arrays import IntArray
from cotaxa.errors import CotaxaError
from cotaxa.latent.repeats import infer_subjects
from cotaxa.study.checks import CheckWarning
from cotaxa.study.columns import as_categories
from cotaxa.study.dataset import Dataset
from cotaxa.study.design import Column, Design
from cotaxa.study.formulas import formula_columns, renamed
from cotaxa.tables.table import Table

LEAST_REPEATED = 0.85
"""Of the samples. In pooled habitats many have close neighbours too, and those are not repeats."""


def as_dataset(
    data: Table | pd.DataFrame | ArrayLike,
    *,
    covariates: Design | pd.DataFrame | Column | None = None,
    subject: pd.DataFrame | Column | Literal[False] | None = None,
    group: Column | None = None,
    time: Column | None = None,
    formula: str | None = None,
    reference: Mapping[str, object] | None = None,
    load: Column | None = None,
    metadata: pd.DataFrame | None = None,
    design: Design | None = None,
) -> Dataset:
    """A table with its settled design, whose checks are raised as warnings.

    What was not declared is sought in `metadata`, which by default is a `Table`'s own, unless
    `subject` is False. With a `formula`, `covariates` may be all the metadata: only the columns
    that it names are covariates. A `design`, which may also stand in place of `covariates`, is
    taken as it is. The table's ids are text; the design's are those of `data`.
    """
    table = data if isinstance(data, Table) else _as_table(data)
    rows = table.data if isinstance(data, Table) else data
    if isinstance(covariates, Design):
        covariates, design = None, covariates
    if design is not None:
        parts = (covariates, subject, group, time, formula, reference or None, load)
        if any(part is not None for part in parts):
            raise CotaxaError("Give either a design or its columns, not both.")
        return Dataset(table, design.matched(rows))
    if formula and covariates is None:
        covariates = table.metadata if metadata is None else metadata
    if formula and isinstance(covariates, pd.DataFrame):
        metadata = covariates if metadata is None else metadata
        covariates = covariates.loc[:, covariates.columns.isin(formula_columns(formula))]
    design = Design.parse(
        rows,
        covariates=covariates,
        subject=None if subject is False else subject,
        group=group,
        time=time,
        formula=renamed(formula, str) if formula else None,
        reference=reference,
        load=load,
    )
    for check in design.checks:
        warnings.warn(str(check), CheckWarning, stacklevel=3)
    return Dataset(table, design)


def _as_table(data: pd.DataFrame | ArrayLike) -> Table:
    try:
        frame = pd.DataFrame(data)
    except (TypeError, ValueError) as error:
        raise CotaxaError("Give a table with samples in rows and taxa in columns.") from error
    return Table.from_frame(frame)


def with_repeats(dataset: Dataset) -> Dataset:
    """Unless `dataset` has subjects, samples that look like repeats of each other share one."""
    if dataset.design.subject is not None:
        return dataset
    subjects = infer_subjects(dataset.table.data)
    if (np.bincount(subjects)[subjects] > 1).mean() < LEAST_REPEATED:
        return dataset
    found = as_categories(pd.Series(subjects, dataset.design.samples))
    return replace(dataset, design=replace(dataset.design, subject=found))


def depths_of(y: pd.DataFrame | ArrayLike, depths: ArrayLike, n: int) -> IntArray:
    if isinstance(depths, pd.Series) and not isinstance(depths.index, pd.RangeIndex):
        depths = Design.parse(y, covariates=depths).covariates.iloc[:, 0]  # matched by sample id
    given = np.full(n, depths) if np.ndim(depths) == 0 else np.asarray(depths)
    if given.shape != (n,):
        raise CotaxaError(f"depths must hold one value for each of the {n} samples.")
    reads = pd.to_numeric(given, errors="coerce").astype(float)
    if not (np.isfinite(reads) & (reads >= 1) & (reads == np.rint(reads))).all():
        raise CotaxaError("depths must be each sample's reads: whole numbers of at least 1.")
    return np.asarray(reads, dtype=np.int64)
