"""The workflow's `models` stage: every family, on the whole table and on focus compositions."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from cotaxa.analyses.arguments import as_dataset
from cotaxa.analyses.models import ModelSettings as ModelSettings
from cotaxa.analyses.models.focus import Composition as Composition
from cotaxa.analyses.models.focus import FamilyFit as FamilyFit
from cotaxa.analyses.models.focus import Focus, compositions_of
from cotaxa.errors import CotaxaError
from cotaxa.families.base import Data, Model
from cotaxa.families.copulas.copula import CopulaModel
from cotaxa.families.counts.covariates import CovariateError
from cotaxa.families.counts.latent_copula import LatentCopula
from cotaxa.families.draws import sample_tau
from cotaxa.families.registry import FAMILIES, default_families
from cotaxa.parallel import run_tasks
from cotaxa.seeds import Seed, rng_for, root_seed
from cotaxa.study.dataset import Dataset
from cotaxa.study.design import Design
from cotaxa.tables.table import Table

FEWEST_SAMPLES = 3
MOST_PARTS_FOR_TAUS = 12


@dataclass(frozen=True, eq=False)
class FittedModels:
    compositions: tuple[Composition, ...]
    """The whole table first."""
    taus: pd.DataFrame
    """Kendall's tau in the compositions of a few parts. Columns `composition`, `taxon_a`,
    `taxon_b`, `source` (a family, or `sample`), `tau` and `standard_error` (of the simulation)."""
    settings: ModelSettings

    @property
    def models(self) -> dict[tuple[str, str], Model]:
        """By family and composition. A family that failed or was skipped is left out."""
        return {
            (name, composition.name): fit.model
            for composition in self.compositions
            for name, fit in composition.fits.items()
            if fit.model is not None
        }


def fit_models(
    data: Table | Data,
    families: list[str] | None = None,
    *,
    taxa: Focus = None,
    pseudocount: float = 0.5,
    rng: Seed = None,
    threads: int = 1,
) -> FittedModels:
    """Fit joint families to the whole table, and to a few focus taxa and the rest.

    Parameters
    ----------
    data : Table, DataFrame or array of shape (n_samples, n_taxa)
        Read counts or proportions.
    families : list of str, optional
        Names such as "msig" or "latent_copula". By default, all but "dm_mixture".
    taxa : list or dict, optional
        The taxa of the focus composition, or names mapped to several such lists. By default, the
        four most abundant.
    pseudocount : float, default 0.5
        Reads added to every cell for the families without zeros, if there is a zero. For
        proportions it is in units of the table's detection limit.
    rng : int or Generator, optional
        The source of randomness.
    threads : int, default 1
        Cores to use. They do not change the result.

    Returns
    -------
    FittedModels
        Its `models` are by family and composition, and its `taus` set each model's Kendall's taus
        beside the sample's. Each of its `compositions` has `fits`, which say why any family is
        missing.

    Examples
    --------
    >>> shares = np.random.default_rng(0).dirichlet([1.0, 2.0, 3.0], 2000)
    >>> fit_models(shares, ["dirichlet"], rng=0).models["dirichlet", "whole"].alpha.round()
    array([1., 2., 3.])
    """
    settings = ModelSettings(families=families, pseudocount=pseudocount)
    return run(as_dataset(data), settings, seed=root_seed(rng), threads=threads, taxa=taxa)


def run(
    dataset: Dataset, settings: ModelSettings, *, seed: int, threads: int = 1, taxa: Focus = None
) -> FittedModels:
    """Fit each family to each composition. `taxa` names the focus, or maps names to several."""
    compositions = compositions_of(dataset.table, taxa, settings.focus_taxa, settings.pseudocount)
    families = [FAMILIES[name] for name in dict.fromkeys(settings.families or default_families())]
    design = dataset.design.take(dataset.table.sample_ids.get_indexer(compositions[0].data.index))
    tasks = [
        partial(_fit, family, each, design, seed) for each in compositions for family in families
    ]
    fits = iter(run_tasks(tasks, "Fitting models", threads=threads))
    fitted = tuple(
        replace(each, fits={family.name: next(fits) for family in families})
        for each in compositions
    )
    rows = [row for each in fitted if _is_small(each) for row in _tau_rows(each)]
    columns = ["composition", "taxon_a", "taxon_b", "source", "tau", "standard_error"]
    return FittedModels(fitted, pd.DataFrame(rows, columns=columns), settings)


def write(result: FittedModels, table: Table, folder: Path) -> None:
    (folder / "models").mkdir(parents=True, exist_ok=True)
    for composition in result.compositions:
        for name, fit in composition.fits.items():
            if fit.model is not None:
                path = folder / "models" / f"{name}.{composition.name}.json"
                fit.model.save(path, composition.labels)


def _fit(family: type[Model], composition: Composition, design: Design, seed: int) -> FamilyFit:
    if family.support == "counts" and composition.kind != "counts":
        return FamilyFit(
            family.name, skipped="A fit needs read counts, and this table has proportions."
        )
    if len(composition.data) < FEWEST_SAMPLES:
        return FamilyFit(family.name, skipped=f"A fit needs at least {FEWEST_SAMPLES} samples.")
    rng = rng_for(seed, "models", family.name, composition.name)
    y = composition.prepared(family.support)
    raised = issubclass(family, CopulaModel) and not y.iloc[:, -1].all()
    measure = family.measure + ", and zero remainders raised" * raised
    try:
        model, note = (
            _in_design(y, design, rng) if family is LatentCopula else (family.fit(y, rng=rng), "")
        )
        return FamilyFit(
            family.name,
            model,
            note=note,
            pseudocount=composition.pseudocount if family.support == "positive" else 0.0,
            loglik=(loglik := _loglik(model, y)),
            measure="" if np.isnan(loglik) else measure,
            mass_outside=model.mass_outside if isinstance(model, CopulaModel) else None,
            tau=model.kendall_tau(rng) if _is_small(composition) else None,
        )
    except (ArithmeticError, ValueError) as error:
        return FamilyFit(family.name, failure=str(error))


def _in_design(y: pd.DataFrame, design: Design, rng: np.random.Generator) -> tuple[Model, str]:
    """The latent copula with the run's group, covariates and subjects, and what it left out."""
    y = y.set_axis(design.samples)  # a table's ids are text, and the design's may be numbers
    covariates = design.covariates.drop(columns=list(design.found), errors="ignore")  # it is saved
    units = None if design.unit is None else pd.Series(design.units, y.index, name=design.unit)
    if design.group is not None:
        covariates = pd.concat([design.group, covariates], axis="columns")
    for name, column in covariates.select_dtypes("category").items():
        covariates[name] = column.cat.as_ordered()  # or the fit would choose its own reference
    try:
        model = LatentCopula.fit(y, covariates, units, rng=rng)
    except CovariateError as error:
        model = LatentCopula.fit(y, subject=units, rng=rng)
        return model, f"Fitted without the group and covariates. {error}"
    lacking = covariates.isna().any(axis="columns").sum()
    return model, f"Samples left out for lack of a covariate: {lacking:,}." if lacking else ""


def _loglik(model: Model, y: pd.DataFrame) -> float:
    """NaN for a count family that refuses to give one, having no tractable likelihood."""
    try:
        return model.loglik(y)
    except CotaxaError:
        if model.support != "counts":
            raise
        return np.nan


def _is_small(composition: Composition) -> bool:
    return len(composition.labels) <= MOST_PARTS_FOR_TAUS


def _tau_rows(composition: Composition) -> list[tuple[str, str, str, str, float, float]]:
    shares, rows = composition.prepared("zeros"), []
    for a, b in combinations(shares.columns, 2):
        observed = sample_tau(shares[a].to_numpy(), shares[b].to_numpy())
        rows.append((composition.name, a, b, "sample", observed, np.nan))
        for name, fit in composition.fits.items():
            if fit.tau is not None:
                tau, error = (each.at[a, b] for each in fit.tau)
                rows.append((composition.name, a, b, name, tau, error))
    return rows
