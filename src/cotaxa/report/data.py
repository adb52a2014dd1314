"""The report's account of the data: how they were read, and what the filters kept."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cotaxa.analyses.prose import Prose
from cotaxa.analyses.section import Listing, Part, Section
from cotaxa.files import PathLike
from cotaxa.report.profiles import profiles
from cotaxa.study.dataset import Dataset
from cotaxa.tables.filters import SKIPPED_DEPTH
from cotaxa.tables.labels import describe_taxa
from cotaxa.tables.lineages import RANKS, clades, names_nothing
from cotaxa.tables.table import Table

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
    if sources := [pd.read_csv(path, sep="\t", dtype=str) for path in source_files]:
        rows = pd.concat(sources)
        rows["address"] = rows["address"].str.replace(r"^(.{200}).+", r"\1…", regex=True)
        listings.append(Listing("Where the data came from", rows, "source/"))
    depth, bins = np.median(table.matrix.sum(axis=1)), taxa[taxa["unclassified"]]
    prose = Prose(__file__, table=table, design=design, ledger=ledger, entry=entry, depth=depth)
    parts = [Part("Design", prose("the_design"))]
    if len(bins):
        words = prose("unnamed", bins), [prose("about_unnamed", bins)]
        parts.append(Part("Unnamed reads", *words, folded=True))
    reading = [*notes, *table.notes, prose("shares")]
    parts.append(Part("The study", entry.get("description") or "", folded=True))
    parts.append(Part("What was read and kept", "", reading, [], listings, folded=True))
    return Section(
        "Data and filters",
        finding=prose("finding"),
        alerts=[*table.assumptions, *(check.text for check in design.checks)],
        parts=parts,
        taxa=_with_dropped(taxa, table),
        profiles=profiles(dataset),
        methods=prose("methods", [step for step in ledger["step"][1:] if step != SKIPPED_DEPTH]),
    )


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
