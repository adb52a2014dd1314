"""What a caller says of the samples that a latent copula is to draw, checked and made numbers."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cotaxa.arrays import Array, IntArray
from cotaxa.errors import CotaxaError, some
from cotaxa.families.base import Model
from cotaxa.families.counts.covariates import Covariate
from cotaxa.families.counts.population import Population
from cotaxa.study.design import Column, Design

FoldChanges: TypeAlias = Mapping[Any, ArrayLike] | pd.DataFrame | ArrayLike


def given_values(
    known: Sequence[Covariate], n: int, covariates: pd.DataFrame | Column | None
) -> dict[str, Array]:
    """The values of those covariates of the model that the caller has settled."""
    if covariates is None:
        return {}
    frame = pd.DataFrame(covariates).rename(columns={0: "covariates"}).rename(columns=str)
    if len(frame) != n:
        raise CotaxaError(f"covariates has {len(frame)} rows for {n} samples. Give one each.")
    names = [each.name for each in known]
    if list(frame) == ["covariates"] and len(names) == 1:
        frame = frame.set_axis(names, axis="columns")
    unknown = [name for name in frame if name not in names]
    if unknown and not (names and set(names) <= set(frame)):  # or one may be misspelt
        raise CotaxaError(
            f"The model has no covariate {some(unknown)}; it has {some(names, 10) or 'none'}. "
            "Leave that out, or fit the model with it."
        )
    settled = [each for each in known if each.name in frame]
    return {each.name: each.values_of(frame[each.name]) for each in settled}


def repeated_subjects(
    population: Population | None, n: int, covariates: object, subject: Column | None
) -> IntArray | None:
    """Each sample's subject, unless all are independent."""
    if subject is None:
        return None
    samples = covariates if isinstance(covariates, pd.DataFrame | pd.Series) else np.empty(n)
    design = Design.parse(samples, subject=subject)
    if design.n_subjects == n:
        return None
    if population is None or population.subject is None:
        raise CotaxaError(
            "The model was fitted without repeated samples, so it cannot draw any. Fit it "
            "with subjects that have several samples, or give each new sample its own subject."
        )
    return design.subjects


def log_folds(model: Model, n: int, fold_changes: FoldChanges | None) -> Array:
    shape = n, len(model.taxa)
    try:
        if isinstance(fold_changes, Mapping | pd.DataFrame | pd.Series):
            folds = np.ones(shape)
            for taxon, fold in fold_changes.items():
                folds[:, model.place(taxon)] = fold
        else:
            folds = np.asarray(1 if fold_changes is None else fold_changes, dtype=float)
        if (np.isfinite(folds) & (folds > 0)).all():
            return np.broadcast_to(np.log(folds), shape)
    except CotaxaError:
        raise
    except (TypeError, ValueError) as error:
        raise CotaxaError(f"Give a taxon one fold change, or {n}: one a sample.") from error
    raise CotaxaError("Fold changes must be above 0. For a fall, give a fraction such as 0.25.")
