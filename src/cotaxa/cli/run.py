"""Analyse a table, or several on the same samples, and write its report."""

import argparse
import csv
from functools import partial
from pathlib import Path
from typing import Any

from cotaxa.cli.tables import absolute, items, table_settings
from cotaxa.errors import CotaxaError


class _Stages:
    """Their names, for the help. Other commands need not wait for them to load."""

    def __str__(self) -> str:
        from cotaxa.workflow.settings import selectable_stages

        return ", ".join(selectable_stages())


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Several tables get one joint network. Each is named after its file, or as in "
        "fungi=its.biom, and --taxonomy, --taxa-in, --rank and --taxa may be given for each, as in "
        "--rank fungi=genus. Arguments after -- go to Snakemake: cotaxa run gut.biom -- --cores 4"
    )
    add = parser.add_argument
    for_each = partial(add, action="append", default=[])
    add("tables", metavar="TABLE", nargs="+", help="a table's path or address")
    add("--metadata", metavar="FILE", help="a table with a row for each sample")
    for_each("--taxonomy", metavar="FILE", help="the taxa's lineages, if the table has none")
    for_each("--taxa-in", metavar="rows|columns", help="where taxa are, if the table does not say")
    for_each("--rank", help="add taxa up to this rank, such as genus")
    for name, which in (("keep", "only the"), ("drop", "no")):
        about = f"use {which} samples that have one of these values; may be repeated"
        for_each(f"--{name}", metavar="COL=V,...", help=about)
    add("--name", help="the dataset's name (default: the table's)")
    add("--out", metavar="DIR", type=Path, default=Path(), help="where to work (default: here)")
    only = add("--only", metavar="STAGE,...", type=items)
    vars(only).update(help="run only these of %(stages)s", stages=_Stages())
    add("--group", metavar="COL", help="the metadata column whose groups are compared")
    add("--group-order", metavar="V,...", type=items, help="the groups from lowest to highest")
    add("--formula", metavar="TERMS", help="the terms to test, such as 'diet * genotype + age'")
    add("--covariates", metavar="COL,...", type=items, help="the columns to adjust for")
    about = "the level that the others are compared with (default: a control, or the first)"
    for_each("--reference", metavar="[COL=]LEVEL", help=about)
    add("--load", metavar="COL", help="each sample's total load, which makes changes absolute")
    subject = parser.add_mutually_exclusive_group().add_argument
    about = "the columns that mark repeated samples, such as cage,mouse (default: any that do)"
    subject("--subject", metavar="COL,...", type=items, help=about)
    subject("--no-subject", action="store_true", help="take all samples as independent")
    add("--as-declared", action="store_true", help="seek no cage or batch in other columns")
    add("--time", metavar="COL", help="the column that says when each sample was taken")
    add("--time-order", metavar="V,...", type=items, help="the visits from first to last")
    add("--fdr", metavar="X", type=float, help="the false discovery rate (default: 0.05)")
    about = "keep taxa in this share of all samples (default: 0.1 of the smallest group)"
    add("--prevalence", metavar="X", type=float, help=about)
    for_each("--taxa", metavar="ID,...", help="the focus taxa (default: the most abundant)")
    add("--seed", metavar="N", type=int, help="the random seed (default: 1)")
    add("--report-sample-ids", action="store_true", help="let the report name samples")
    add("--verbose", action="store_true", help="show Snakemake's own account of the run")


def run(args: argparse.Namespace) -> None:
    from cotaxa.analyses.registry import ANALYSES
    from cotaxa.cli import project
    from cotaxa.cli.launch import launch
    from cotaxa.workflow.config import resolve, with_parts
    from cotaxa.workflow.guards import check_results
    from cotaxa.workflow.plan import Plan

    config = _config(args)
    settings = resolve(config)
    [name] = settings.wanted
    for stage in set(config.get("stages", ())) - set(settings.datasets[name]["stages"]):
        raise CotaxaError(f"The {stage} stage needs {ANALYSES[stage].applies_to}.")
    project.check_folder(args.out)
    check_results(settings, name, args.out / "results")
    if not args.name:
        tables = (each["table"] for each in with_parts(settings, name).values() if "table" in each)
        project.check_same_table(args.out, name, *tables)
    plan, text = Plan(settings), project.config_text(args.out, config)
    if not plan.before(name, "table") and not project.has_config(args.out, text):
        from cotaxa.workflow.prepare import check_tables

        check_tables(plan.entry(name))  # so that a mistyped command leaves the config as it was
    project.set_up(args.out)
    launch(args.out, name, text, args.snakemake, verbose=args.verbose)


def _selection(option: str, texts: list[str]) -> list[dict[str, Any]]:
    """A filter step. Values that are given for one column in several options add up.

    >>> _selection("keep", ["site=gut, skin", "site=nose", 'city="Paris, TX"'])
    [{'keep': {'site': ['gut', 'skin', 'nose'], 'city': ['Paris, TX']}}]
    """
    columns: dict[str, list[str]] = {}
    for text in texts:
        column, _, listed = " ".join(text.splitlines()).partition("=")
        cells = (cell for row in csv.reader([listed], skipinitialspace=True) for cell in row)
        if not (values := list(filter(None, map(str.strip, cells)))) or not column.strip():
            raise CotaxaError(
                f"--{option} needs a column and values, as in site=stool, not {text!r}."
            )
        columns.setdefault(column.strip(), []).extend(values)
    return [{option: columns}] if columns else []


def _reference(text: str, args: argparse.Namespace) -> tuple[str, str]:
    """A column and its level. A level alone is the group's."""
    column, mark, level = map(str.strip, text.partition("="))
    if mark and column:
        return column, level
    if not args.group:
        raise CotaxaError(f"Say which column has the level {text!r}: --reference COLUMN={text}.")
    return args.group, text


def _design(args: argparse.Namespace) -> dict[str, Any]:
    keys = ("group", "group_order", "formula", "covariates", "time", "time_order", "load")
    design = {key: getattr(args, key) for key in (*keys, "as_declared") if getattr(args, key)}
    if args.reference:
        design["reference"] = dict(_reference(each, args) for each in args.reference)
    if not (args.group or args.covariates or args.time or args.formula):
        for key in sorted(design.keys() & {"reference", "load"}):
            raise CotaxaError(f"--{key} needs --group, --formula, --covariates or --time.")
    for part in ("group", "time"):
        if f"{part}_order" in design and part not in design:
            raise CotaxaError(f"--{part}-order needs --{part}.")
    if args.subject:
        design["subject"] = args.subject if len(args.subject) > 1 else args.subject[0]
    return design | ({"subject": False} if args.no_subject else {})


def _config(args: argparse.Namespace) -> dict[str, Any]:
    from cotaxa.workflow.config import defaults
    from cotaxa.workflow.settings import check_stage

    own = {"taxonomy": args.taxonomy, "taxa_in": args.taxa_in, "rank": args.rank, "taxa": args.taxa}
    tables = table_settings(args.tables, own)
    dataset: dict[str, Any] = {"tables": tables} if len(tables) > 1 else dict(*tables.values())
    if args.metadata:
        dataset["metadata"] = absolute(args.metadata)
    dataset |= _design(args)
    if args.fdr is not None:
        if not 0 < args.fdr < 1:
            raise CotaxaError(f"--fdr is {args.fdr:g}. Give a share between 0 and 1, such as 0.05.")
        dataset |= {stage: {"fdr": args.fdr} for stage in ("effects", "network")}
    if args.report_sample_ids:
        dataset["report_sample_ids"] = True
    usual = defaults()
    if (share := args.prevalence) is not None:
        if not 0 <= share <= 1:
            raise CotaxaError(f"--prevalence is {share:g}. Give a share from 0 to 1, such as 0.1.")
        steps = usual["filters"]
        usual["filters"] = [{"prevalence": share} if "group_prevalence" in s else s for s in steps]
    stages = sorted({check_stage(stage.lower()) for stage in args.only or ()})
    return {
        "seed": usual["seed"] if args.seed is None else args.seed,
        **({"stages": stages} if stages else {}),
        "filters": _selection("keep", args.keep) + _selection("drop", args.drop) + usual["filters"],
        "datasets": {args.name or "_".join(tables): dataset},
    }
