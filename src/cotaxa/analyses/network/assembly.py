"""A `Network`, put together from the results of its tasks."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cotaxa.analyses.network.agreement import DEPTH, agreements, confounders, typed
from cotaxa.analyses.network.differences import compare_groups
from cotaxa.analyses.network.fitted import Estimate, Split
from cotaxa.analyses.network.nodes import EdgeList
from cotaxa.analyses.network.power import Power
from cotaxa.analyses.network.result import EDGE_COLUMNS, Network
from cotaxa.analyses.network.selection import tested
from cotaxa.analyses.network.tasks import GroupResult, Skipped, TaskResult, WholeResult
from cotaxa.analyses.network.time.estimate import TimeEstimate
from cotaxa.latent.dependence.partial import pairs
from cotaxa.latent.observations import Observations
from cotaxa.study.design import Design


def assemble(
    every: Observations,
    notes: Sequence[str],
    results: Sequence[TaskResult],
    fdr: float,
    metadata: pd.DataFrame | None,
) -> Network:
    """`metadata` is by sample id."""
    (fit,) = (each for each in results if isinstance(each, WholeResult))
    estimate, scored = fit.estimate, fit.scored
    whole = _network(estimate, [each for each in results if isinstance(each, Split)], fdr)
    if emptied := len(every.values) - whole.samples:
        notes = [*notes, f"Samples that held only taxa set aside ({emptied}) were left out."]
    design, taxa = scored.design, estimate.taxa
    columns = _typed_columns(design, metadata)
    depths = {DEPTH + table: depths for table, depths in scored.depths.items()}
    named = agreements(estimate.gradients, design.units, columns.assign(**depths))
    whole = replace(whole, notes=tuple(notes), left_out=every.left_out, agreements=named)
    for series, parts in (each for each in results if isinstance(each, TimeEstimate)):
        levels = {name: _network(*own, fdr) for name, own in parts.items()}
        bins = _touches_bin(series.lagged, taxa, ("source", "target"))
        lagged = series.lagged.assign(unclassified=bins)
        whole = replace(whole, time=replace(series, networks=levels, lagged=lagged))
    if design.group is None:
        return whole
    groups = [each for each in results if isinstance(each, GroupResult)]
    comparisons, differences = compare_groups(groups, fit, fdr)
    places = scored.residuals.scores.values @ np.linalg.pinv(estimate.loadings).T
    with_group = pd.DataFrame(places, design.samples, estimate.loadings.columns)
    return replace(
        whole,
        confounders=confounders(design, columns, with_group),
        groups={each.name: _network(each.estimate, each.splits, fdr) for each in groups},
        skipped_groups={str(e.group): e.reason for e in results if isinstance(e, Skipped)},
        comparisons=comparisons,
        differences=differences.assign(unclassified=_touches_bin(differences, taxa)),
    )


def _typed_columns(design: Design, metadata: pd.DataFrame | None) -> pd.DataFrame:
    """The covariates, and the metadata's other columns but for the subject and the group."""
    columns = {name: column.array for name, column in design.covariates.items()}
    if metadata is not None:
        # Samples that share an id cannot be told apart once some are left out.
        if not metadata.index.equals(design.samples):
            metadata = metadata[~metadata.index.duplicated(keep=False)].reindex(design.samples)
        columns = {str(name): typed(cells).array for name, cells in metadata.items()} | columns
    for part in (design.subject, design.group):
        if part is not None:
            columns.pop(part.name, None)
    return pd.DataFrame(columns, index=design.samples)


def _network(estimate: Estimate, splits: Sequence[Split], fdr: float) -> Network:
    taxa, partial = estimate.taxa, estimate.partial
    first, second = pairs(len(taxa))
    correlation, (low, high), selected = partial.correlation, partial.interval(), estimate.q <= fdr
    positive, negative = np.mean([split.signs for split in splits], axis=0) / 2
    rows = pd.DataFrame(
        {
            "taxon_a": taxa.index[first],
            "taxon_b": taxa.index[second],
            "partial_correlation": correlation,
            "ci_low": low,
            "ci_high": high,
            "marginal_correlation": estimate.marginal,
            "explained_by": np.where(selected, "", np.asarray(estimate.explained_by, dtype=object)),
            "stability": np.where(correlation > 0, positive, negative),
            "estimate": partial.observed,
            "standard_error": partial.error,
        }
    )
    edges = tested(rows.assign(unclassified=_touches_bin(rows, taxa)), partial.z, estimate.q, fdr)
    halves = [half for split in splits for half in split.graphs]
    return Network(
        edges[list(EDGE_COLUMNS)],
        taxa,
        (EdgeList.strongest(-estimate.q, correlation, int(selected.sum())), *halves),
        estimate.gradients,
        estimate.loadings,
        fdr,
        Power.of(estimate, fdr),
        estimate.set_aside,
    )


def _touches_bin(
    rows: pd.DataFrame, taxa: pd.DataFrame, ends: tuple[str, str] = ("taxon_a", "taxon_b")
) -> pd.Series:
    bins = taxa.index[taxa["unclassified"]]
    return rows[ends[0]].isin(bins) | rows[ends[1]].isin(bins)
