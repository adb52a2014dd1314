"""Show how a table is read, before any filter."""

import argparse
import json
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cotaxa.tables.table import Table

_MOST_COLUMNS = 30


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", metavar="TABLE", help="path or URL of the table")
    parser.add_argument("--metadata", metavar="FILE", help="a row for each sample, matched by id")
    parser.add_argument("--taxonomy", metavar="FILE", help="a lineage for each taxon")
    parser.add_argument(
        "--taxa-in", choices=["rows", "columns"], help="where the taxa are (default: worked out)"
    )
    parser.add_argument("--rank", help="add taxa up to this rank, such as genus")
    parser.add_argument("--json", action="store_true", help="print JSON, with every id")


def run(args: argparse.Namespace) -> None:
    from cotaxa.tables.read import read_table

    table = read_table(
        args.table, args.metadata, taxonomy=args.taxonomy, taxa_in=args.taxa_in, rank=args.rank
    )
    text = json.dumps(_facts(table), indent=1) if args.json else "\n".join(_lines(table))
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))


def _facts(table: "Table") -> dict[str, Any]:
    from cotaxa.study.candidates import candidate_columns

    facts: dict[str, Any] = {
        "samples": table.shape[0],
        "taxa": table.shape[1],
        "total": table.total,
        "kind": table.kind,
        "sample_ids": list(table.sample_ids),
        "taxon_ids": list(table.taxon_ids),
        "labels": list(table.labels),
        "unclassified": list(table.taxon_ids[table.unclassified]),
        "notes": list(table.notes),
        "assumptions": list(table.assumptions),
        "dropped": table.dropped.to_dict("records"),
    }
    if table.has_metadata.any():
        facts["metadata_matched"] = int(table.has_metadata.sum())
        facts["levels"] = {
            name: cells.astype(object).value_counts().sort_index().to_dict()
            for name, cells in table.metadata.items()
        }
        facts["candidates"] = candidate_columns(table.metadata)
    return facts


def _lines(table: "Table") -> list[str]:
    """Names are shown quoted, so that spaces and control characters in them can be seen."""
    import numpy as np

    from cotaxa.errors import some
    from cotaxa.study.candidates import candidate_columns

    samples, taxa = table.shape
    depths = table.matrix.sum(axis=1)
    style = ",.0f" if table.kind == "counts" else ",.6g"
    low, middle, high = (format(each, style) for each in np.quantile(depths, [0, 0.5, 1]))
    largest = table.taxon_ids[np.argsort(-table.matrix.sum(axis=0), kind="stable")[:3]]
    lines = [
        f"{samples:,} samples x {taxa:,} taxa, {table.kind}",
        f"Total:       {table.total:{style}}",
        f"Per sample:  {low} to {high}, median {middle}",
        f"Zeros:       {1 - table.matrix.nnz / (samples * taxa):.1%} of cells",
        f"Samples:     {some(table.sample_ids)}",
        f"Taxa:        {some(table.labels)}",
        f"Largest:     {some(map(table.display, largest))}",
    ]
    if table.has_metadata.any():
        lines.append(f"Metadata:    {table.has_metadata.sum():,} of {samples:,} samples matched")
        for name in table.metadata.columns[:_MOST_COLUMNS]:
            counts = table.metadata[name].astype(object).value_counts()
            levels = ", ".join(f"{some([value])} {count:,}" for value, count in counts[:6].items())
            lines.append(f"  {name!r}: {levels if len(counts) <= 6 else f'{len(counts):,} values'}")
        if (more := table.metadata.shape[1] - _MOST_COLUMNS) > 0:
            lines.append(f"  and {more:,} more columns, which --json lists")
        lines.append("Columns that could be given as:")
        for role, names in candidate_columns(table.metadata).items():
            option = "--covariates" if role == "covariate" else f"--{role}"
            lines.append(f"  {option:<13}{some(names, _MOST_COLUMNS) or 'none'}")
    others = [note for note in table.notes if note not in table.assumptions]
    for title, notes in (("Notes:", others), ("Assumed, so check:", table.assumptions)):
        lines += [title, *(f"  - {note}" for note in notes)] if notes else []
    return lines
