"""Each taxon's change with each term of a study's design."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cotaxa.analyses.arguments import as_dataset
from cotaxa.analyses.effects import Settings, tables
from cotaxa.analyses.effects.meanings import explain
from cotaxa.analyses.effects.model import Fit, fit_contrasts
from cotaxa.analyses.effects.result import Effects
from cotaxa.analyses.effects.samples import Samples
from cotaxa.errors import CotaxaError
from cotaxa.seeds import Seed
from cotaxa.study.dataset import Dataset
from cotaxa.study.design import Column, Design, Subject
from cotaxa.study.terms import NothingTestedError, Terms
from cotaxa.tables.table import Table
from cotaxa.tables.transforms import refuse_transformed


def effects(
    counts: Table | pd.DataFrame | ArrayLike,
    covariates: Design | pd.DataFrame | Column | None = None,
    subject: Subject = None,
    fdr: float = 0.05,
    rng: Seed = None,
    *,
    group: Column | None = None,
    time: Column | None = None,
    time_order: Sequence[object] = (),
    formula: str | None = None,
    reference: Mapping[str, object] | None = None,
    load: Column | None = None,
    metadata: pd.DataFrame | None = None,
    design: Design | None = None,
) -> Effects:
    """Estimate how each taxon's abundance changes with each term of a design.

    Parameters
    ----------
    counts : Table, DataFrame or array of shape (n_samples, n_taxa)
        Counts or proportions.
    covariates : DataFrame, optional
        Numbers or categories, matched to `counts` by index. Each is adjusted for the others. With
        a `formula`, only the columns that it names are used.
    subject : Series or DataFrame, optional
        Whose sample each is, or a column for each level of grouping, such as cage and mouse.
        False says that all samples are independent.
    fdr : float, default 0.05
        The false discovery rate of `selected`, within each term.
    rng : int or Generator, optional
        Unused, since nothing here is random.
    group : Series, optional
        One more covariate, read as categories even if it holds numbers.
    time : Series, optional
        Numbers, dates or visits. Each taxon's course may have any shape. Without a `formula`, it
        interacts with `group` or else with the first covariate that holds categories.
    time_order : list, optional
        The labels of `time` from first to last, if they do not tell their order.
    formula : str, optional
        Columns joined by `+`, `*` and `:`, such as "diet * genotype + age".
    reference : dict, optional
        For a column, the level that the others are compared with. The default is the first of a
        Categorical, else one named like a control, else the first in sorted order.
    load : Series, optional
        Each sample's total load, such as cells per gram. Changes are then absolute. Without it,
        they are relative to the typical taxon.
    metadata : DataFrame, optional
        Further columns, among which undeclared cages or batches are sought.
    design : Design, optional
        A settled design, in place of all the columns above.

    Returns
    -------
    Effects
        Its `table` has a row for each taxon and term.

    Notes
    -----
    Each taxon's latent normal scores, which allow for depth and zeros, are regressed on the design.
    One shift of scale is integrated out, and taxa are selected by the chance of a wrong sign under
    a prior that is fitted to all of them. docs/methods/effects.md has the model.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> abundance = rng.lognormal(4, 0.7, (80, 20))
    >>> abundance[40:, 3] *= 4
    >>> arms = pd.DataFrame({"arm": ["control"] * 40 + ["treated"] * 40})
    >>> found = effects(rng.poisson(abundance), arms).selected
    >>> found[["taxon", "term", "log2_fold_change"]].round()
       taxon          term  log2_fold_change
    0      3  arm[treated]               2.0
    """
    if not isinstance(reference, Mapping | None):
        raise CotaxaError("Give reference as a column and its level: {'diagnosis': 'healthy'}.")
    fdr = Settings(fdr=fdr).fdr
    dataset = as_dataset(
        counts,
        covariates=covariates,
        subject=subject,
        group=group,
        time=time,
        time_order=time_order,
        formula=formula,
        reference=reference,
        load=load,
        metadata=metadata,
        design=design,
    )
    refuse_transformed(dataset.table.matrix)
    ids = None if isinstance(counts, Table) else pd.DataFrame(counts).columns.to_flat_index()
    return estimate_effects(dataset, fdr, ids)


def estimate_effects(dataset: Dataset, fdr: float, ids: pd.Index | None = None) -> Effects:
    """The effects in a settled dataset. `ids` are the taxa as the caller knows them."""
    table, ids = dataset.table, dataset.table.taxon_ids if ids is None else ids
    values = table.data.to_numpy(np.float64)
    samples = Samples.of(values, dataset.design)
    terms = Terms.of(samples.design)
    fits = list(fit_contrasts(samples, terms))
    untested = _untested(samples.design, terms, fits)
    fits, overall = tables.select([fit for fit in fits if not fit.obstacle], fdr)
    if not fits:
        raise NothingTestedError(
            f"No effect can be tested: {explain(untested)}. Give other columns, or fewer."
        )

    labels = table.labels.set_axis(ids)
    taxa = pd.DataFrame({"taxon": ids, "label": labels.array, "tested": samples.tested})
    named = taxa[samples.tested].reset_index(drop=True)
    several = {name for name, each in terms.variables.items() if len(each.levels) > 2}
    pairs = [
        tables.rows_of(fit, taxa, as_pair=True)
        for fit in fits
        if any(
            d.column in several and d.level and d.level.time is None
            for d in fit.contrast.differences
        )
    ]
    visits = [rows for fit in fits if (rows := tables.visit_rows(fit, taxa)) is not None]
    used = (samples.lacks == "").to_numpy()
    aside = {"reason": samples.reasons, "present_in": (values > 0)[used].sum(axis=0)}
    return Effects(
        tables.stacked(
            [tables.rows_of(f, taxa) for f in fits if not f.contrast.is_pairwise], tables.COLUMNS
        ),
        tables.stacked(pairs, tables.COLUMNS),
        tables.stacked(
            [named.assign(term=t, **rows) for t, rows in overall.items()], tables.OVERALL_COLUMNS
        ),
        tables.stacked(visits, tables.VISIT_COLUMNS),
        pd.DataFrame(map(tables.summary, fits)),
        _question(samples.design, terms, list(overall)),
        untested,
        taxa[["taxon", "label"]].assign(**aside)[~samples.tested].reset_index(drop=True),
        pd.DataFrame(
            {"sample_id": dataset.design.samples[~used], "lacks": samples.lacks[~used].array}
        ),
        fdr,
        Dataset(table.subset(samples=used), samples.design),
        {fit.contrast.name(): fit.contrast for fit in fits},
        labels,
    )


def _untested(design: Design, terms: Terms, fits: list[Fit]) -> pd.DataFrame:
    constant = (str(name) for name in design.columns if str(name) not in terms.variables)
    rows = [(name, "constant", True) for name in constant if name not in design.found]
    rows += [
        (f.contrast.name(), f.obstacle, f.contrast.is_main)
        for f in fits
        if f.obstacle and not f.contrast.is_bend
    ]
    return pd.DataFrame(rows, columns=["term", "reason", "is_main"])


def _question(design: Design, terms: Terms, tested: list[str]) -> str:
    """A formula's first interaction, a trial's change from baseline, or else the first column."""
    crossed = [term for term in terms.places if len(term) > 1 and ":".join(term) in tested]
    if crossed and design.formula:
        return ":".join(crossed[np.argmax(list(map(len, crossed)))])
    if crossed and design.time is not None and design.subject is not None:
        group, time = (terms.variables[name] for name in crossed[0])
        first, periods = time.levels[0].members, [design.subjects, group.basis.argmax(axis=1)]
        # In a crossover without a baseline in each period, half of the periods have the first time.
        starts = pd.Series(first).groupby(periods).mean() if first is not None else pd.Series([0])
        if starts.between(0, 1, "neither").mean() > 2 / 3:
            return ":".join(crossed[0])
    return tested[0]
