"""The arguments of a public function, as the `Dataset` that its stage takes."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cotaxa.arrays import IntArray
from cotaxa.errors import CotaxaError
from cotaxa.latent.repeats import infer_subjects
from cotaxa.study.columns import as_categories
from cotaxa.study.dataset import Dataset
from cotaxa.study.design import Column, Design
from cotaxa.tables.table import Table

LEAST_REPEATED = 0.85
"""Of the samples. In pooled habitats many have close neighbours too, and those are not repeats."""


def as_dataset(
    data: Table | pd.DataFrame | ArrayLike,
    *,
    subject: Column | None = None,
    group: Column | None = None,
) -> Dataset:
    if isinstance(data, Table):
        return Dataset(data, Design.parse(data.data, subject=subject, group=group))
    try:
        frame = pd.DataFrame(data)
    except (TypeError, ValueError) as error:
        raise CotaxaError("Give a table with samples in rows and taxa in columns.") from error
    return Dataset(Table.from_frame(frame), Design.parse(data, subject=subject, group=group))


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
