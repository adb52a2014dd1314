"""The chance, under a saved model, that some taxa are above or below given shares, or absent."""

import argparse
import math
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cotaxa.errors import CotaxaError

if TYPE_CHECKING:
    from cotaxa.families.base import Model

MOST_PARTS_UNASKED = 150
"""A larger model's refits can take minutes, so its interval is given only on request."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL.json", help="a saved model")
    for option, meaning in (("--above", "over"), ("--below", "at most")):
        parser.add_argument(
            option,
            action="append",
            default=[],
            metavar="ID=X",
            help=f"the taxon's share is {meaning} X, as in Bacteroides=0.4; may be repeated",
        )
    parser.add_argument(
        "--absent", action="append", default=[], metavar="ID", help="the same as --below ID=0"
    )
    parser.add_argument(
        "--interval",
        action=argparse.BooleanOptionalAction,
        help="give a 95%% interval for the uncertainty of the fit (default: with --table, and for "
        f"a results folder's models of up to {MOST_PARTS_UNASKED} parts)",
    )
    about = "the table that the model was fitted to (default: its results folder's)"
    parser.add_argument("--table", metavar="FILE", help=about)
    parser.add_argument("--metadata", metavar="FILE", help="the samples' metadata, for --subject")
    about = "the columns that mark repeated samples (default: as in the run)"
    parser.add_argument("--subject", metavar="COL,...", help=about)
    parser.add_argument("--seed", type=int, default=0, help="for events that are simulated")


def run(args: argparse.Namespace) -> None:
    from cotaxa.families.saved import read_saved, refusing_invalid

    if not (args.above or args.below or args.absent):
        raise CotaxaError("Name the event with --above ID=X, --below ID=X or --absent ID.")
    if args.seed < 0:
        raise CotaxaError("The seed cannot be negative.")
    saved = read_saved(args.model)
    # Sorted so that, of several limits on one taxon, the tightest is kept.
    above = {saved.taxon(name): x for x, name in sorted(map(_limit, args.above))}
    below = {saved.taxon(name): x for x, name in sorted(map(_limit, args.below), reverse=True)}
    model, absent = saved.model, [saved.taxon(name) for name in args.absent]
    ask = partial(model.probability, above, below, absent=absent, rng=args.seed)
    folder = Path(args.model).resolve().parent.parent
    asked = args.interval is not False and any(
        (args.interval, args.table, args.metadata, args.subject)
    )
    cheap = len(model.taxa) <= MOST_PARTS_UNASKED
    unasked = args.interval is None and cheap and (folder / "subjects.tsv").is_file()
    chance, note = None, "For an interval, add --interval or --table FILE."
    with refusing_invalid(args.model, type(model)):
        try:
            if asked or unasked:
                chance = ask(**_fitted_data(args, model, folder))
        except CotaxaError as error:
            if asked:
                raise
            note = str(error)
        chance = chance or ask()
        if not math.isfinite(chance.value):
            raise FloatingPointError
    print(chance)
    if chance.ci_low is None and args.interval is None:
        print(f"This leaves out the uncertainty of the fit. {note}", file=sys.stderr)


def _fitted_data(args: argparse.Namespace, model: "Model", folder: Path) -> dict[str, Any]:
    from cotaxa.analyses.models.fitted_data import fitted_data

    path = Path(args.table or folder / "table.tsv")
    if not (args.table or path.is_file()):
        raise CotaxaError(
            f"{args.model} is not in a results folder. Name the table that it was fitted to with "
            "--table FILE."
        )
    table, subject = fitted_data(model, path, args.metadata, args.subject, folder)
    return {"table": table, "subject": subject}


def _limit(text: str) -> tuple[float, str]:
    name, _, number = text.rpartition("=")
    try:
        share = float(number.strip().removesuffix("%")) / (100 if "%" in number else 1)
    except ValueError:
        share = -1
    if not (name and 0 <= share <= 1):
        raise CotaxaError(
            f"{text!r} is not a taxon and a share from 0 to 1. Write ID=0.4 or ID=40%."
        )
    return share, name
