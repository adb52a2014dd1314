"""The workflow's `tests` stage: which family describes each composition best, and how well."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import pandas as pd

from cotaxa.analyses.arguments import as_dataset
from cotaxa.analyses.goodness import ComparisonSettings as ComparisonSettings
from cotaxa.analyses.goodness.assessment import Assessment
from cotaxa.analyses.goodness.result import (
    CompositionResult,
    ModelComparison,
    gather,
    with_objections,
)
from cotaxa.analyses.mixtures.stage import MixtureResult
from cotaxa.analyses.models import ModelSettings
from cotaxa.analyses.models.focus import FamilyFit, Focus
from cotaxa.analyses.models.stage import FittedModels
from cotaxa.analyses.models.stage import run as run_models
from cotaxa.errors import CotaxaError
from cotaxa.families.base import Data, Model
from cotaxa.families.counts.mixture.model import DMMixture
from cotaxa.families.registry import FAMILIES
from cotaxa.files import write_tsv
from cotaxa.parallel import run_tasks
from cotaxa.seeds import Seed, root_seed
from cotaxa.study.dataset import Dataset
from cotaxa.study.design import Design, Subject
from cotaxa.tables.table import Table

PROCEDURES: dict[str, Callable[[Assessment, Model], Callable[[], object]]] = {
    "test of fit": Assessment.test,
    "ranking": Assessment.scores,
    "Steps 1-4": Assessment.steps,
    "intervals": lambda assessment, model: partial(assessment.intervals, model),
}
Step: TypeAlias = tuple[str, Assessment, Model]


class Failed(NamedTuple):
    reason: str


def compare_models(
    data: Table | Data,
    families: list[str] | None = None,
    *,
    subject: Subject = None,
    design: Design | None = None,
    taxa: Focus = None,
    mixture: DMMixture | None = None,
    rng: Seed = None,
    threads: int = 1,
    **settings: Any,
) -> ModelComparison:
    """Rank joint families by how well they predict held-out samples, and test the fit of each.

    Parameters
    ----------
    data : Table, DataFrame or array of shape (n_samples, n_taxa)
        Read counts or proportions.
    families : list of str, optional
        Names such as "msig" or "latent_copula". By default, all but "dm_mixture".
    subject : Series, DataFrame or False, optional
        Whose sample each is. Tests use one sample of each subject, and folds keep a subject
        together. By default, it is sought in a `Table`'s metadata.
    design : Design, optional
        One that is already settled, in place of `subject`.
    taxa : list or dict, optional
        The taxa of the focus composition, or names mapped to several such lists. By default, the
        four most abundant.
    mixture : DMMixture, optional
        A mixture of the whole table to rank with the others, such as `find_types(...).mixture`.
    rng : int or Generator, optional
        The source of randomness.
    threads : int, default 1
        Cores to use. They do not change the result.
    **settings
        Those of the `tests` stage: `replicates`, `stop_early`, `folds`, `resamples`, `repeats` and
        `max_samples`.

    Returns
    -------
    ModelComparison
        Its `table` has `rank`, `heldout_score`, `tied_with_best` and `p_value` for each family and
        composition. `best` names the best family for the whole table, and `models` holds the fits.
        Each of its `compositions` has the full `tests`, and the `intervals` of the best family, of
        any that is not rejected, and of all that `families` names.

    Examples
    --------
    >>> import numpy as np
    >>> shares = np.random.default_rng(0).dirichlet([0.3, 0.5, 0.4], 150)
    >>> compare_models(shares, ["msig", "dirichlet"], rng=0, resamples=10, repeats=100).best
    'dirichlet'
    """
    dataset, seed = as_dataset(data, subject=subject, design=design), root_seed(rng)
    chosen = ComparisonSettings(**settings)
    models = run_models(
        dataset, ModelSettings(families=families), seed=seed, threads=threads, taxa=taxa
    )
    models = _with_mixture(models, mixture)
    done = run_tasks(tasks(dataset, chosen, seed=seed, models=models), "Testing", threads=threads)
    return combine(dataset, chosen, done, seed=seed, threads=threads, models=models)


def tasks(
    dataset: Dataset,
    settings: ComparisonSettings,
    *,
    seed: int,
    models: FittedModels,
    mixtures: MixtureResult | None = None,
) -> list[Callable[[], object]]:
    """For each fitted model, its test of fit, its held-out scores and Steps 1-4."""
    models = _with_mixture(models, _chosen(mixtures, models))
    return [_task(*step) for step in _plan(_assessments(dataset, models, settings, seed))]


def combine(
    dataset: Dataset,
    settings: ComparisonSettings,
    results: Sequence[object],
    *,
    seed: int,
    threads: int = 1,
    models: FittedModels,
    mixtures: MixtureResult | None = None,
) -> ModelComparison:
    models = _with_mixture(models, chosen := _chosen(mixtures, models))
    assessments = _assessments(dataset, models, settings, seed)
    found: dict[tuple[str, str], dict[str, Any]] = defaultdict(dict)
    failures: list[str] = []
    notes: dict[tuple[str, str], str] = {}

    def record(plan: Iterable[Step], results: Sequence[object]) -> list[CompositionResult]:
        for (procedure, assessment, model), result in zip(plan, results, strict=True):
            name = assessment.composition.name
            if isinstance(result, Failed):
                failures.append(f"No {procedure} for the {model.title} ({name}): {result.reason}")
                notes.setdefault((name, model.name), f"No {procedure}: {result.reason}")
            else:
                found[name, procedure][model.name] = result
        return [
            gather(each, notes, *(found[each.composition.name, name] for name in PROCEDURES))
            for each in assessments
        ]

    # Intervals wait for the verdicts: a family has them if it is kept, or was asked for by name.
    wanted = [
        ("intervals", assessment, models.models[row.family, row.composition])
        for assessment, each in zip(assessments, record(_plan(assessments), results), strict=True)
        for row in each.comparison.itertuples()
        if (row.family, row.composition) in models.models and not assessment.too_small
        if models.settings.families or row.best or row.verdict == "not rejected"
    ]
    done = run_tasks([_task(*step) for step in wanted], "Intervals", threads=threads)
    compared = tuple(record(wanted, done))
    titles = {name: FAMILIES[name].title for name in models.compositions[0].fits}
    distinct = bool(mixtures and mixtures.types and mixtures.types.distinct)
    compared = tuple(with_objections(compared, models.models, distinct_types=distinct))
    return ModelComparison(
        compared, titles, tuple(failures), settings, models.models, chosen is not None
    )


def write(result: ModelComparison, table: Table, folder: Path) -> None:
    write_tsv(result.table, folder / "comparison.tsv")
    frames: dict[str, list[pd.DataFrame]] = {"misfit": [], "parameters": [], "taus": []}
    for each in result.compositions:
        for family, test in each.tests.items():
            frames["misfit"].append(_labelled(test.misfit, each, family))
        for family, found in each.intervals.items():
            parameters = found.parameters.rename_axis("parameter").reset_index()
            frames["parameters"].append(_labelled(parameters, each, family))
            frames["taus"].append(_labelled(found.taus, each, family))
    for name, parts in frames.items():
        empty = pd.DataFrame(columns=["composition", "family"])
        write_tsv(pd.concat(parts or [empty]), folder / "tests" / f"{name}.tsv")


def _chosen(mixtures: MixtureResult | None, fitted: FittedModels) -> DMMixture | None:
    """The `mixtures` stage's model, unless the settings list the families."""
    if mixtures is None or mixtures.types is None or fitted.settings.families:
        return None
    # With one component it is the Dirichlet-multinomial, which is there already.
    usable = mixtures.types.mixture.k > 1 and fitted.compositions[0].kind == "counts"
    return mixtures.types.mixture if usable else None


def _with_mixture(fitted: FittedModels, mixture: DMMixture | None) -> FittedModels:
    if mixture is None:
        return fitted
    whole, *foci = fitted.compositions
    if whole.kind != "counts":
        raise CotaxaError("A mixture is ranked on read counts, and this table has proportions.")
    taxa = list(whole.data.columns)
    alpha = mixture.alpha[:, [mixture.place(taxon) for taxon in taxa]]
    model = DMMixture(mixture.weights, alpha, taxa, mixture.depths)
    fit = FamilyFit(model.name, model, loglik=model.loglik(whole.data), measure=model.measure)
    return replace(
        fitted, compositions=(replace(whole, fits=whole.fits | {model.name: fit}), *foci)
    )


def _assessments(
    dataset: Dataset, fitted: FittedModels, settings: ComparisonSettings, seed: int
) -> list[Assessment]:
    kept = dataset.table.sample_ids.get_indexer(fitted.compositions[0].data.index)
    subjects = dataset.design.take(kept).units
    return [Assessment(each, subjects, settings, seed) for each in fitted.compositions]


def _plan(assessments: Sequence[Assessment]) -> Iterator[Step]:
    for assessment in assessments:
        for procedure in ["test of fit", "ranking"] * (not assessment.too_small) + ["Steps 1-4"]:
            for fit in assessment.composition.fits.values():
                if fit.model is not None:
                    yield procedure, assessment, fit.model


def _task(procedure: str, assessment: Assessment, model: Model) -> Callable[[], object]:
    return partial(_attempt, PROCEDURES[procedure](assessment, model))


def _attempt(work: Callable[[], object]) -> object:
    try:
        return work()
    except (ArithmeticError, ValueError) as error:
        return Failed(str(error))


def _labelled(frame: pd.DataFrame, compared: CompositionResult, family: str) -> pd.DataFrame:
    """`frame` behind its composition and family, with a label after each taxon's id."""
    frame = frame.copy()
    for end in "ab":
        if (column := f"taxon_{end}") in frame:
            place = frame.columns.get_loc(column) + 1
            frame.insert(place, f"label_{end}", frame[column].map(compared.labels))
    if "parameter" in frame:
        frame.insert(1, "label", [compared.relabel(name) for name in frame["parameter"]])
    frame.insert(0, "family", family)
    frame.insert(0, "composition", compared.name)
    return frame
