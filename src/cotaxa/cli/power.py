"""From a pilot table, the chance of finding each taxon's change, and the subjects needed."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from cotaxa.analyses.wording import percent
from cotaxa.cli.output import add_force, check_output
from cotaxa.cli.tables import items
from cotaxa.errors import CotaxaError

if TYPE_CHECKING:
    import pandas as pd

    from cotaxa.study.dataset import Dataset
    from cotaxa.tables.table import Table

_FIGURES = (".png", ".pdf")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("table", metavar="TABLE", help="the pilot: counts or proportions")
    add("--subjects", required=True, metavar="N,...", help="subjects in each of two arms")
    add("--fold", type=float, required=True, metavar="X", help="a ratio: 4 rises, 0.25 falls")
    add("--changed", type=float, default=0.1, metavar="SHARE", help="of the taxa (default: 0.1)")
    add("--fdr", type=float, default=0.05, help="the false discovery rate (default: 0.05)")
    add("--target", type=float, default=0.8, help="the power that is needed (default: 0.8)")
    add("--metadata", metavar="FILE", help="a row for each sample, matched by id")
    add("--subject", metavar="COL", help="whose sample each of the pilot's is")
    add("--taxonomy", metavar="FILE", help="a lineage for each taxon")
    add("--taxa-in", choices=["rows", "columns"], help="where the taxa are (default: worked out)")
    add("--rank", help="add taxa up to this rank, such as genus")
    add("--seed", type=int, default=0, metavar="S", help="the same seed gives the same result")
    add(
        "--out",
        default="power.tsv",
        metavar="FILE",
        help="the table (default: power.tsv). The figure goes beside it, as .png and .pdf",
    )
    add_force(parser)


def run(args: argparse.Namespace) -> None:
    out = _checked(args)

    from cotaxa.analyses.effects.power import checked_plan, simulate
    from cotaxa.analyses.effects.power_figure import power_figure
    from cotaxa.analyses.labelled import labelled
    from cotaxa.analyses.style import Drawing, house_style, save
    from cotaxa.files import write_tsv
    from cotaxa.tables.read import read_table

    sizes = checked_plan(_numbers(args.subjects), args.fold, args.changed, args.target)
    table = read_table(
        args.table, args.metadata, taxonomy=args.taxonomy, taxa_in=args.taxa_in, rank=args.rank
    )
    for assumption in table.assumptions:
        print(f"cotaxa: {assumption}", file=sys.stderr)
    plan = {"changed": args.changed, "fdr": args.fdr, "rng": args.seed}
    curves = simulate(_pilot(table, args.subject), sizes, args.fold, **plan)
    rows = curves.table(sizes, args.target)
    write_tsv(labelled(rows, table), out)
    with house_style():
        save(Drawing(out.stem, power_figure(curves, sizes, args.target), ""), out.parent)
    print(_summary(rows, args))
    print(f"Each taxon is in {out}, and the curves are in {out.with_suffix('.png')} and .pdf.")


def _checked(args: argparse.Namespace) -> Path:
    out = Path(args.out)
    if out.suffix.lower() != ".tsv":
        raise CotaxaError(f"--out is {out}. End the name in .tsv.")
    if args.seed < 0:
        raise CotaxaError(f"--seed is {args.seed}. Give a whole number that is 0 or more.")
    for path in (out, *map(out.with_suffix, _FIGURES)):
        check_output(str(path), args.table, args.metadata, args.taxonomy, force=args.force)
    return out


def _numbers(text: str) -> list[int]:
    try:
        return [int(word) for word in text.replace(",", " ").split()]
    except ValueError:
        raise CotaxaError(f"--subjects is {text}. Give whole numbers, such as 30,80.") from None


def _pilot(table: "Table", names: str | None) -> "Dataset":
    """With its independent units, as a run would settle them."""
    from cotaxa.study.dataset import Dataset
    from cotaxa.study.settle import settle

    declared = Dataset.of(table, subject=items(names or "")).design
    design = settle(table, declared, table.metadata)
    for check in design.checks:
        print(check, file=sys.stderr)
    return Dataset(table, design)


def _summary(rows: "pd.DataFrame", args: argparse.Namespace) -> str:
    from cotaxa.analyses.effects.power import MOST_SUBJECTS

    lines = [
        f"Assuming that {percent(args.changed)} of taxa are multiplied by {args.fold:g} in one of "
        f"two arms, one sample to a subject, and a false discovery rate of {percent(args.fdr)}:"
    ]
    target, tested = percent(args.target), rows.dropna(subset="subjects_needed")
    for size, chances in rows.groupby("subjects", sort=False)["power"]:
        lines.append(
            f"  {size:,} subjects in each arm: mean power {chances.mean():.0%}; "
            f"{(chances >= args.target).sum():,} of {len(chances):,} taxa reach {target}."
        )
    if len(tested):
        lines.append(
            f"Of the {tested['taxon'].nunique():,} taxa that can reach {target} power, half need "
            f"at most {tested['subjects_needed'].median():,.0f} subjects in each arm."
        )
    else:
        lines.append(
            f"No taxon reaches {target} power with {MOST_SUBJECTS:,} subjects in each arm."
        )
    return "\n".join(lines)
