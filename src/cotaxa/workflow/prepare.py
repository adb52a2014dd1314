"""The first step of a run: reading a dataset's tables, filtering them and settling the design."""

from collections import ChainMap
from collections.abc import Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from cotaxa.analyses.analysis import DESIGN_PARTS
from cotaxa.analyses.arguments import with_repeats
from cotaxa.analyses.registry import ANALYSES
from cotaxa.files import write_tsv
from cotaxa.latent.repeats import find_subject
from cotaxa.study.candidates import named_subject
from cotaxa.study.dataset import Dataset
from cotaxa.study.joining import join_tables
from cotaxa.tables.filters import apply_filters
from cotaxa.tables.table import Table
from cotaxa.tables.write import write_table, write_taxa
from cotaxa.workflow.digests import joint_digests, source_digests, versions
from cotaxa.workflow.jobs import save
from cotaxa.workflow.layout import FILES, RECORD
from cotaxa.workflow.prepared import PICKLE, Entry, Prepared, naming_table, place_in, read
from cotaxa.workflow.records import Record

Filtered = tuple[Entry, Table, pd.DataFrame]
"""A table's settings, the table that its filters leave, and their ledger."""


def filter_tables(entry: Entry) -> list[Filtered]:
    """Each of the dataset's tables. A misspelt column, level or taxon is refused."""
    filtered = []
    for own in entry["tables"].values() if "tables" in entry else [entry]:
        with naming_table(own):
            table, ledger = apply_filters(read(own), own["filters"])
            dataset = Dataset.of(table, **_declared(own))
            for stage in own["stages"]:
                ANALYSES[stage].check(dataset, own)
        filtered.append((own, table, ledger))
    return filtered


def check_tables(entry: Entry) -> None:
    """Refuse what a run would, and write nothing."""
    filtered = filter_tables(entry)
    if "tables" in entry:
        join_tables({Path(own["name"]).name: table for own, table, _ in filtered})


def settle_design(entry: Entry, filtered: list[Filtered]) -> list[tuple[Entry, Prepared]]:
    """Each table with its design and, if there are several, all of them side by side.

    They have the same samples, so a column that marks repeats in one does in all.
    """
    sought = () if "subject" in entry else (_subject_column(each[1], entry) for each in filtered)
    subject = next(filter(None, sought), None)
    parts = [(own, _with_design(own, table, ledger, subject)) for own, table, ledger in filtered]
    if "tables" not in entry:
        return parts
    return [*parts, (entry, _joined({Path(own["name"]).name: part for own, part in parts}))]


def write_prepared(entry: Entry, prepared: Prepared, work: Path) -> None:
    table, subject, place = prepared.table, prepared.columns.get("subject"), place_in(work, entry)
    design = Dataset.of(table, subject=subject).design
    subjects = (design if subject else replace(design, subject=prepared.repeats)).subjects
    write_table(table, place / FILES / "table.tsv")
    write_taxa(table, place / FILES / "taxa.tsv")
    write_tsv(prepared.ledger, place / FILES / "filters.tsv")
    write_tsv(table.dropped, place / FILES / "dropped.tsv")
    numbered = pd.DataFrame({"sample_id": table.sample_ids, "subject": subjects})
    write_tsv(numbered, place / FILES / "subjects.tsv")
    record = Record(source=prepared.source, settings=prepared.columns, versions=versions())
    record.save(place / RECORD)
    save(prepared, place / PICKLE)


def _with_design(entry: Entry, table: Table, ledger: pd.DataFrame, found: str | None) -> Prepared:
    columns, repeats = _declared(entry), None
    if "subject" not in entry:
        if found and (found := found if found in table.metadata else _subject_column(table, entry)):
            columns["subject"] = found
        elif "time" not in entry:  # neighbours in one series are alike, and are not repeats
            repeats = with_repeats(Dataset.of(table)).design.subject
    kept = table.keep_metadata(_names(columns))
    notes = (note if note in kept.log else replace(note, private="") for note in table.log)
    more = kept.metadata.shape[1] < table.metadata.shape[1]
    source = source_digests(entry.get("table") or entry["study"], entry["files"]["table"])
    return Prepared(replace(kept, log=tuple(notes)), ledger, columns, source, more, repeats)


def _joined(parts: Mapping[str, Prepared]) -> Prepared:
    tables = {name: part.table for name, part in parts.items()}
    joined = join_tables(tables)
    rows = [(f"{name}, filtered", *table.shape, table.total) for name, table in tables.items()]
    rows.append(("samples that are in every table", *joined.shape, joined.total))
    return Prepared(
        joined,
        pd.DataFrame(rows, columns=["step", "samples", "taxa", "reads"]),
        dict(ChainMap(*(part.columns for part in parts.values()))),  # type: ignore[arg-type]
        joint_digests([part.source for part in parts.values()]),
        any(part.has_more_metadata for part in parts.values()),
    )


def _subject_column(table: Table, entry: Entry) -> str | None:
    declared = table.keep_metadata(_names(_declared(entry))).metadata.columns
    others = table.metadata.drop(columns=declared)
    return find_subject(table.data, others) or named_subject(others)


def _declared(entry: Entry) -> dict[str, Any]:
    return {part: entry[part] for part in DESIGN_PARTS if entry.get(part)}


def _names(columns: Mapping[str, Any]) -> list[str]:
    parts = ([part] if isinstance(part, str) else part for part in columns.values())
    return list(chain(*parts))
