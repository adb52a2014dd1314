"""The first step of a run: reading a dataset's tables, filtering them and settling the design."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import yaml

from cotaxa.analyses.analysis import DESIGN_PARTS
from cotaxa.analyses.registry import ANALYSES
from cotaxa.files import write_text, write_tsv
from cotaxa.study.account import account
from cotaxa.study.columns import as_categories
from cotaxa.study.dataset import Dataset
from cotaxa.study.design import Design
from cotaxa.study.formulas import formula_columns
from cotaxa.study.joining import join_tables, joint_metadata
from cotaxa.study.labels import NO_GROUP
from cotaxa.study.settle import settle, with_findings
from cotaxa.tables.filters import apply_filters
from cotaxa.tables.table import Table
from cotaxa.tables.write import write_table, write_taxa
from cotaxa.workflow.digests import joint_digests, source_digests, versions
from cotaxa.workflow.jobs import save
from cotaxa.workflow.layout import FILES, RECORD
from cotaxa.workflow.prepared import (
    PICKLE,
    UNFILTERED,
    Entry,
    Prepared,
    naming_table,
    place_in,
    read,
)
from cotaxa.workflow.records import Record

MOST_GROUPS = 10
"""A column of a formula that has more values is no set of groups."""


class Filtered(NamedTuple):
    entry: Entry
    table: Table
    ledger: pd.DataFrame
    unfiltered: Table
    """The samples of `table` with all their taxa, and no metadata."""


def filter_tables(entry: Entry) -> list[Filtered]:
    """Each of the dataset's tables. A misspelt column, level or taxon is refused."""
    filtered = []
    for own in entry["tables"].values() if "tables" in entry else [entry]:
        with naming_table(own):
            whole = read(own)
            table, ledger = apply_filters(whole, own["filters"], _groups(whole, own))
            dataset = Dataset.of(table, **_declared(own))
            for stage in own["stages"]:
                ANALYSES[stage].check(dataset, own)
        kept = whole.keep_metadata([]).subset(samples=whole.sample_ids.isin(table.sample_ids))
        filtered.append(Filtered(own, table, ledger, kept.with_public_notes()))
    return filtered


def check_tables(entry: Entry) -> None:
    """Refuse what a run would, and write nothing."""
    filtered = filter_tables(entry)
    if "tables" in entry:
        join_tables({Path(own["name"]).name: table for own, table, *_ in filtered})


def settle_design(entry: Entry, filtered: list[Filtered]) -> list[tuple[Entry, Prepared]]:
    """Each table with its design and, if there are several, all of them side by side.

    What was not declared is sought once, in all of them together.
    """
    tables = {Path(own["name"]).name: table for own, table, *_ in filtered}
    whole = join_tables(tables) if "tables" in entry else filtered[0].table
    design = Dataset.of(whole, **_declared(entry)).design
    if entry.get("subject") is not False and not entry.get("as_declared"):
        design = settle(whole, design, whole.metadata)
    if "tables" not in entry:
        return [(entry, _prepared(filtered[0], design))]
    metadata, parts = joint_metadata(table.metadata for table in tables.values()), []
    for each in filtered:
        declared = Dataset.of(each.table, **_declared(each.entry)).design
        settled = with_findings(declared, metadata.loc[each.table.sample_ids], design.findings)
        parts.append((each.entry, _prepared(each, settled)))
    return [*parts, (entry, _joined({Path(own["name"]).name: part for own, part in parts}, design))]


def write_prepared(entry: Entry, prepared: Prepared, work: Path) -> None:
    table, design, place = prepared.table, prepared.design, place_in(work, entry)
    write_table(table, place / FILES / "table.tsv")
    write_taxa(table, place / FILES / "taxa.tsv")
    write_tsv(prepared.ledger, place / FILES / "filters.tsv")
    write_tsv(table.dropped, place / FILES / "dropped.tsv")
    numbers = {"sample_id": table.sample_ids, "subject": design.subjects, "unit": design.units}
    write_tsv(pd.DataFrame(numbers), place / FILES / "subjects.tsv")
    text = yaml.safe_dump(account(design), allow_unicode=True, width=100, sort_keys=False)
    write_text(text, place / FILES / "design.yaml")
    record = Record(source=prepared.source, settings=_declared(entry), versions=versions())
    record.save(place / RECORD)
    save(prepared.unfiltered, place / UNFILTERED)
    save(replace(prepared, unfiltered=None), place / PICKLE)


def _prepared(filtered: Filtered, design: Design) -> Prepared:
    entry, table, ledger, unfiltered = filtered
    load = [] if design.load is None else [design.load.name]
    names = (str(name) for name in (*design.clusters, *design.columns, *load))
    kept = table.keep_metadata(name for name in names if name not in design.found)
    notes = (note if note in kept.log else replace(note, private="") for note in table.log)
    more = kept.metadata.shape[1] < table.metadata.shape[1]
    source = source_digests(entry.get("table") or entry["study"], entry["files"]["table"])
    return Prepared(replace(kept, log=tuple(notes)), ledger, design, source, more, unfiltered)


def _joined(parts: Mapping[str, Prepared], design: Design) -> Prepared:
    tables = {name: part.table for name, part in parts.items()}
    joined = join_tables(tables)
    rows = [(f"{name}, filtered", *table.shape, table.total) for name, table in tables.items()]
    rows.append(("samples that are in every table", *joined.shape, joined.total))
    return Prepared(
        joined,
        pd.DataFrame(rows, columns=["step", "samples", "taxa", "reads"]),
        design,
        joint_digests([part.source for part in parts.values()]),
        any(part.has_more_metadata for part in parts.values()),
    )


def _groups(table: Table, entry: Entry) -> list[pd.Series]:
    """The columns whose groups are compared, for the filters."""
    named = formula_columns(entry["formula"]) if "formula" in entry else []
    named = [name for name in named if table.column(name).nunique() <= MOST_GROUPS]
    names = [entry["group"]] if "group" in entry else named
    return [as_categories(table.column(name), NO_GROUP) for name in names]


def _declared(entry: Entry) -> dict[str, Any]:
    declared = {part: entry[part] for part in DESIGN_PARTS if entry.get(part)}
    if declared.keys().isdisjoint({"group", "covariates", "time", "formula"}):
        return {part: declared[part] for part in declared.keys() & {"subject"}}
    return declared
