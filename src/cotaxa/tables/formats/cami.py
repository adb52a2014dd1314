"""CAMI's profiles, one after another: each is a sample, with its own tags and its ranks stacked."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd

from cotaxa.errors import CotaxaError
from cotaxa.tables.formats.source import InputFile
from cotaxa.tables.headings import key, with_ranks
from cotaxa.tables.raw import RawTable
from cotaxa.tables.text.rows import Row
from cotaxa.tables.text.values import Values

_NEEDED = {"taxid", "rank", "taxpath", "percentage"}


def recognises(source: InputFile) -> bool:
    return any(map(_is_header, islice(source.head.sheet.rows(), 100)))


def read(source: InputFile) -> RawTable:
    values = Values({0: "PERCENTAGE"}, 1)
    samples: list[str] = []
    header: list[str] = []
    tags: dict[str, str] = {}
    taxa: dict[str, tuple[dict[str, str], list[str]]] = {}
    pairs: dict[tuple[str, int], None] = {}
    for row in source.head.sheet.rows():
        first = row.cell(0)
        if _is_header(row):
            header = list(map(key, row.cells()))
            samples.append(tags.pop("sampleid", "") or source.file.name)
        elif first.startswith("@"):
            tag, _, text = first.partition(":")
            tags[key(tag)] = text.strip() or row.cell(1)
        elif header and not first.startswith("#"):
            cells = {name: row.cell(at) for at, name in enumerate(header)}
            taxon = cells["taxid"] or cells.get("taxpathsn", "")
            if (pair := (taxon, len(samples) - 1)) in pairs:
                raise CotaxaError(
                    f"Duplicate row for sample {samples[-1]!r} and taxon {taxon!r}, on line "
                    f"{row.line}. Start each profile with its own @SampleID and @@TAXID lines."
                )
            pairs[pair] = None
            taxa.setdefault(taxon, (cells, tags.get("ranks", "").split("|")))
            values.add(taxon, Row(row.line, 1, [cells["percentage"]]))
    listed = values.finish()
    rows = pd.Index(list(taxa)).get_indexer(pd.Index([taxon for taxon, _ in pairs]))
    columns = np.array([sample for _, sample in pairs])
    stated = {taxon: cells["rank"] for taxon, (cells, _) in taxa.items()}
    about = [(_lineage(*each, stated), each[0]["taxpath"]) for each in taxa.values()]
    return replace(
        listed.pivot(rows, columns, list(taxa), samples),
        about_rows=pd.DataFrame(about, columns=["lineage", "taxpath"], dtype=object),
        taxa_in="rows",
        is_relative=True,
    )


def _is_header(row: Row) -> bool:
    return row.cell(0).startswith("@@") and set(map(key, row.cells())) >= _NEEDED


def _lineage(cells: dict[str, str], ranks: list[str], stated: dict[str, str]) -> str:
    """A clade has the rank on its own row, or else that of its place in @Ranks."""
    path = cells["taxpath"].rstrip("|").split("|")
    names = (cells.get("taxpathsn") or cells["taxpath"]).split("|") + [""] * len(path)
    if ranks[len(path) - 1 : len(path)] != [cells["rank"]]:  # Some profilers list every clade.
        ranks = [""] * len(path)
    found = [stated.get(taxid, rank) for taxid, rank in zip(path, ranks, strict=False)]
    return with_ranks(names[: len(path)], [*found[:-1], cells["rank"]])
