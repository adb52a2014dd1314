"""The report's account of the data: how they were read, and what the filters kept."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cotaxa.analyses.section import Listing, Part, Section
from cotaxa.analyses.wording import count, series
from cotaxa.files import PathLike
from cotaxa.study.dataset import Dataset
from cotaxa.study.design import Design
from cotaxa.tables.filters import SKIPPED_DEPTH
from cotaxa.tables.labels import describe_taxa
from cotaxa.tables.lineages import RANKS, clades, names_nothing
from cotaxa.tables.table import Table

MOST_LEVELS = 5
MOST_DROPPED = 1_000
"""So many of the dropped taxa can be looked up."""
COLOURED_RANKS = ("phylum", "class", "order", "family")


def data_section(
    dataset: Dataset,
    ledger: pd.DataFrame,
    entry: Mapping[str, Any],
    source_files: Iterable[PathLike] = (),
    note_files: Iterable[PathLike] = (),
) -> Section:
    """`source_files` are tables of downloads, and `note_files` hold a sentence on each line."""
    table, design = dataset.table, dataset.design
    notes = [line for path in note_files for line in Path(path).read_text("utf-8").splitlines()]
    taxa = _kept_taxa(table)
    listings = [
        Listing("What was left after each filter", ledger.rename(columns=str.title), "filters.tsv"),
        Listing("The taxa that were kept", _listed(taxa), "taxa.tsv"),
    ]
    dropped = table.dropped
    for kind, caption in (("taxon", "The taxa"), ("sample", "The samples")):
        rows = dropped.loc[dropped["kind"] == kind, ["id", "step"]].set_axis(["Id", "Step"], axis=1)
        listings.append(
            Listing(f"{caption} that were dropped", rows, "dropped.tsv", kind == "sample")
        )
    alerts = [*table.assumptions, *(check.text for check in design.checks)]
    if sources := [pd.read_csv(path, sep="\t", dtype=str) for path in source_files]:
        rows = pd.concat(sources)
        rows["address"] = rows["address"].str.replace(r"^(.{200}).+", r"\1…", regex=True)
        listings.append(Listing("Where the data came from", rows, "source/"))
    kept = _kept(dataset, ledger)
    added_up = f"Taxa were added up to the rank of {entry.get('rank')}. " * ("rank" in entry)
    steps = "; ".join(step for step in ledger["step"][1:] if step != SKIPPED_DEPTH)
    filtered = f"The table was filtered in this order: {steps}. " * bool(steps)
    return Section(
        "Data and filters",
        finding=added_up + kept,
        alerts=alerts,
        paragraphs=[
            *notes,
            *table.notes,
            "Every share in this report is a share of what the filters kept.",
        ],
        listings=listings,
        parts=[
            Part("Design", _design(design)),
            *_bins(taxa),
            Part("The study", entry.get("description") or ""),
        ],
        taxa=_with_dropped(taxa, table),
        methods=f"{added_up}{filtered}{kept} {_grouping(design)}".strip(),
    )


def _kept(dataset: Dataset, ledger: pd.DataFrame) -> str:
    table = dataset.table
    first, last = ledger.iloc[0], ledger.iloc[-1]
    sentence = "The filters kept " + " and ".join(
        f"all {last[kind]:,} {kind}"
        if last[kind] == first[kind]
        else f"{last[kind]:,} of {first[kind]:,} {kind}"
        for kind in ("samples", "taxa")
    )
    share = f"{last['reads'] / first['reads']:.1%}".replace("100.0", "100")
    if table.kind == "counts":
        depth = np.median(table.matrix.sum(axis=1))
        return f"{sentence}, with {share} of the reads (median {depth:,.0f} per sample)."
    return f"{sentence}, with {share} of the total abundance. The values are proportions."


def _grouping(design: Design) -> str:
    """The levels of grouping and the batches, and which of them were found."""
    sentences = []
    if design.clusters.shape[1]:
        levels = [f"{name} ({level.nunique():,})" for name, level in design.clusters.items()]
        sentences.append(
            f"The samples come from {count(design.n_subjects, 'subject')} ({design.unit})."
            if design.subject is not None and len(levels) == 1
            else f"The samples are grouped by {series(levels, len(levels))}, into "
            f"{count(design.n_units, 'independent unit')}."
        )
    if batches := [repr(name) for name in design.found if name in design.covariates]:
        sentences.append(f"Comparisons were adjusted for {series(batches, len(batches))}.")
    if design.found:
        sentences.append(
            f"Not declared, but found in the metadata by a test of variance components: "
            f"{series(map(repr, design.found), len(design.found))}."
        )
    return " ".join(sentences)


def _design(design: Design) -> str:
    sentences = [_grouping(design)]
    if design.subject is None and design.time is not None:
        sentences.append("The samples are taken as one series.")
    elif design.subject is None:
        sentences.append("No column marks subjects. If some samples share one, give --subject.")
    if design.group is not None:
        sentences.append(f"Groups: {_column(design.group)}.")
    if columns := [_column(c) for name, c in design.covariates.items() if name not in design.found]:
        sentences.append(f"Covariates: {'; '.join(columns)}.")
    if design.formula:
        sentences.append(f"Formula: {design.formula}.")
    if design.time is not None:
        unit = f", in {design.time_unit}s" * bool(design.time_unit)
        visits = f"{design.time.name} ({', '.join(design.visits.values())})"
        is_few = len(design.visits) <= MOST_LEVELS
        sentences.append(f"Time: {visits if is_few else _column(design.time) + unit}.")
    return " ".join(filter(None, sentences))


def _column(column: pd.Series) -> str:
    if column.dtype != "category":
        values = f"numbers from {column.min():.4g} to {column.max():.4g}"
    elif len(sizes := column.value_counts(sort=False)) > MOST_LEVELS:
        values = f"{len(sizes):,} categories"
    else:
        values = ", ".join(f"“{level}” in {count(size, 'sample')}" for level, size in sizes.items())
    missing = int(column.isna().sum())
    return f"{column.name} ({values}{f'; missing in {missing:,}' * bool(missing)})"


def _bins(taxa: pd.DataFrame) -> list[Part]:
    bins = taxa[taxa["unclassified"]]
    if bins.empty:
        return []
    names = series((f"“{label}”" for label in bins["label"]), 2)
    are = "is a bin" if len(bins) == 1 else "are bins"
    finding = (
        f"{names} {are} of reads that could not be named, "
        f"{bins['abundance'].sum():.1%} of a sample on average."
    )
    meaning = (
        "Such a bin is not an organism: it pools whatever the classifier could not place. It stays "
        "in the analysis, because its reads are part of each sample. But it often goes together "
        "with the named taxa whose relatives it holds, so its results are flagged and come last."
    )
    return [Part("Unnamed reads", finding, [meaning])]


def _kept_taxa(table: Table) -> pd.DataFrame:
    shares = table.data.div(table.data.sum(axis=1), axis=0)
    named = [
        {clade.level: clade.name for clade in clades(lineage) if not names_nothing(clade.name)}
        for lineage in table.taxa["lineage"]
    ]
    rows = table.taxa[["unclassified"]].assign(
        lineage=["; ".join(own.values()) for own in named],
        id=table.taxon_ids,
        label=table.labels,
        name=list(map(table.display, table.taxon_ids)),
        abundance=shares.mean(),
        prevalence=(shares > 0).mean(),
        dropped="",
        **{rank: [own.get(RANKS.index(rank), "") for own in named] for rank in COLOURED_RANKS},
    )
    return rows.sort_values("abundance", ascending=False, kind="stable")


def _with_dropped(kept: pd.DataFrame, table: Table) -> pd.DataFrame:
    """The last to be dropped came nearest to staying, and so are the likeliest to be sought."""
    dropped = table.dropped.query("kind == 'taxon'").tail(MOST_DROPPED)
    ids = dropped["id"].tolist()
    names = describe_taxa(ids, [""] * len(ids))["name"].to_numpy()
    rows = pd.DataFrame({"id": ids, "label": names, "name": names}).assign(
        dropped=dropped["step"].to_numpy(), abundance=0.0, prevalence=0.0, unclassified=False
    )
    return pd.concat([kept, rows.reindex(columns=kept.columns, fill_value="")][: 1 + bool(ids)])


def _listed(taxa: pd.DataFrame) -> pd.DataFrame:
    rows = pd.DataFrame(
        {
            "Taxon": taxa["name"],
            "Mean share (%)": 100 * taxa["abundance"],
            "Present in (% of samples)": 100 * taxa["prevalence"],
        }
    )
    ranks = {rank.capitalize(): taxa[rank] for rank in ("phylum", "family") if taxa[rank].any()}
    return rows.assign(**ranks)
