"""Place new samples in the community types of a saved mixture."""

import argparse
import sys
from typing import TYPE_CHECKING

from cotaxa.cli.output import add_force, check_output
from cotaxa.cli.simulate import MAX_DEPTH

if TYPE_CHECKING:
    from cotaxa.tables.table import Table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL.json", help="a run's mixtures/model.json")
    parser.add_argument(
        "table", metavar="TABLE", help="counts or proportions, with the model's taxon ids"
    )
    parser.add_argument("--out", metavar="FILE", help="write the TSV here, not to standard output")
    add_force(parser)
    parser.add_argument(
        "--depth", type=int, metavar="READS", help="for proportions that hide their counts"
    )
    parser.add_argument("--rank", help="add taxa up to this rank first, if the model's table was")
    parser.add_argument("--taxonomy", metavar="FILE", help="a lineage for each taxon, for --rank")


def run(args: argparse.Namespace) -> None:
    if args.out:
        check_output(args.out, args.model, args.table, args.taxonomy, force=args.force)

    from cotaxa.analyses.mixtures.assignment import assign
    from cotaxa.errors import CotaxaError, some
    from cotaxa.families.counts.mixture.model import DMMixture
    from cotaxa.families.saved import read_saved
    from cotaxa.files import tsv_text, write_tsv

    if args.depth is not None and not 1 <= args.depth <= MAX_DEPTH:
        raise CotaxaError(f"--depth is {args.depth}. Give a number from 1 to {MAX_DEPTH:,}.")
    model, labels = read_saved(args.model)
    if not isinstance(model, DMMixture):
        raise CotaxaError(
            f"{args.model} holds a {model.title} model, which has no community types. "
            "Give a run's mixtures/model.json."
        )
    known = {str(taxon): label for taxon, label in labels.items()}
    table = _read(args, set(known))
    placed, unseen, unmeasured = assign(model, table, args.depth)
    fates = {
        "counted as zeros, as samples like these may well lack them": unseen,
        "left out of the model, being too common for all the samples to lack": unmeasured,
    }
    for fate, taxa in fates.items():
        if names := [t if known[t] in t else f"{t} ({known[t]})" for t in taxa]:
            _tell(
                f"Taxa missing from the table and {fate} ({len(names):,} of the model's "
                f"{len(known):,}): {', '.join(names)}."
            )
    if (unknown := ~table.taxon_ids.isin(list(known))).any():
        share = table.matrix.sum(axis=0)[unknown].sum() / table.total
        _tell(
            f"Taxa that the model does not have, with {share:.1%} of the reads, were left out: "
            f"{some(table.taxon_ids[unknown])}."
        )
    if len(empty := placed.loc[placed["cluster"].isna(), "sample_id"]):
        _tell(f"Samples with no reads of the model's taxa have no cluster: {some(empty, 10)}.")
    if args.out:
        write_tsv(placed, args.out)
    else:
        sys.stdout.buffer.writelines(map(str.encode, tsv_text(placed)))


def _read(args: argparse.Namespace, taxa: set[str]) -> "Table":
    """The table, turned so that its taxa are on the side with more of the model's ids."""
    from cotaxa.errors import CotaxaError
    from cotaxa.tables.read import read_table

    def match(table: "Table") -> int:
        return len(taxa.intersection(table.taxon_ids))

    tables, errors = [], []
    for side in (None, "columns", "rows"):
        try:
            table = read_table(args.table, taxonomy=args.taxonomy, taxa_in=side, rank=args.rank)
        except CotaxaError as error:
            errors.append(error)
            continue
        if match(table) > len(taxa.intersection(table.sample_ids)):
            return table
        tables.append(table)
    if not tables or (errors and not any(map(match, tables))):
        raise errors[0]
    return max(tables, key=match)


def _tell(note: str) -> None:
    print(f"cotaxa: {note}", file=sys.stderr)
