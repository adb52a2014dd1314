"""The arguments of a public function, as the `Dataset` that its stage takes."""

import warnings
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cotaxa.arrays import IntArray
from cotaxa.errors import CotaxaError
from cotaxa.study.checks import CheckWarning
from cotaxa.study.dataset import Dataset
from cotaxa.study.design import Column, Design, Subject, aligned, samples_of
from cotaxa.study.formulas import formula_columns, renamed
from cotaxa.study.settle import settle
from cotaxa.tables.table import Table


def as_dataset(
    data: Table | pd.DataFrame | ArrayLike,
    *,
    covariates: Design | pd.DataFrame | Column | None = None,
    subject: Subject = None,
    group: Column | None = None,
    time: Column | None = None,
    time_order: Sequence[object] = (),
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
        subject=subject,
        group=group,
        time=time,
        time_order=time_order,
        formula=renamed(formula, str) if formula else None,
        reference=reference,
        load=load,
    )
    if subject is not False:
        known = table.metadata.set_axis(design.samples)
        if metadata is not None:
            known = aligned(metadata, *samples_of(rows), "metadata")
        design = settle(table, design, known)
    for check in design.checks:
        warnings.warn(str(check), CheckWarning, stacklevel=3)
    return Dataset(table, design)


def _as_table(data: pd.DataFrame | ArrayLike) -> Table:
    try:
        frame = pd.DataFrame(data)
    except (TypeError, ValueError) as error:
        raise CotaxaError("Give a table with samples in rows and taxa in columns.") from error
    return Table.from_frame(frame)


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
