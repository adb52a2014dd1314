"""From a table on disk, the data that a saved model was fitted to."""

from pathlib import Path

import pandas as pd
import yaml

from cotaxa.analyses.models import ModelSettings
from cotaxa.analyses.models.focus import compositions_of
from cotaxa.errors import CotaxaError, some
from cotaxa.families.base import Model
from cotaxa.files import PathLike
from cotaxa.study.dataset import Dataset
from cotaxa.study.settle import settle
from cotaxa.tables.read import read_table
from cotaxa.tables.table import Table


def fitted_data(
    model: Model, path: Path, metadata: PathLike | None, subject: str | None, folder: Path
) -> tuple[pd.DataFrame, pd.Series | None]:
    """The model's composition of the table at `path`, and its samples' subjects.

    If the table or the model is in a results `folder`, the table is taken as that run filtered it,
    with the run's pseudocount and, unless others are named, its subjects.
    """
    is_filtered = path.name == "table.tsv" and path.with_name("filters.tsv").is_file()
    folder = path.parent if is_filtered else folder
    of_a_run = (folder / "filters.tsv").is_file() and (folder / "table.tsv").is_file()
    table = read_table(path, metadata, taxa_in="columns" if is_filtered else None)
    if of_a_run and not is_filtered:
        kept = read_table(folder / "table.tsv", taxa_in="columns")
        if not (
            kept.sample_ids.isin(table.sample_ids).all()
            and kept.taxon_ids.isin(table.taxon_ids).all()
        ):
            raise CotaxaError(
                f"{path} lacks samples or taxa that the model was fitted to. Leave out --table, "
                f"and {folder / 'table.tsv'} is used."
            )
        table = table.subset(
            table.sample_ids.isin(kept.sample_ids), table.taxon_ids.isin(kept.taxon_ids)
        )
    taxa = [str(taxon) for taxon in model.taxa]
    if missing := [taxon for taxon in taxa[:-1] if taxon not in table.data.columns]:
        raise CotaxaError(
            f"{path} lacks the model's {some(missing)}. Give the table that it was fitted to."
        )
    whole = taxa[-1] in table.data.columns
    pseudocount = _pseudocount(folder / "settings.yaml" if of_a_run else None)
    composition = compositions_of(table, taxa if whole else taxa[:-1], 1, pseudocount)[-1]
    if composition.data.shape[1] != len(taxa):
        raise CotaxaError(
            f"{path} has {table.shape[1]:,} taxa, and the model {len(taxa):,}. Give the table that "
            "it was fitted to: for a run, the table.tsv among its results."
        )
    y = composition.prepared(model.support)
    numbers = folder / "subjects.tsv"
    if of_a_run and numbers.is_file() and not (metadata or subject):
        known = pd.read_csv(numbers, sep="\t", dtype=str, keep_default_na=False).set_index(
            "sample_id"
        )
        subjects: pd.Series | None = known.get("unit", known["subject"])
    else:
        subjects = _subjects(table, subject)
    y = y[taxa] if whole else y.set_axis(taxa, axis="columns")
    return y, None if subjects is None else subjects.reindex(y.index)


def _pseudocount(settings: Path | None) -> float:
    made = yaml.safe_load(settings.read_bytes()) if settings and settings.is_file() else {}
    earlier = made.get("from_earlier_runs", {}).get("models", {}).get("settings", {})
    chosen = made.get("settings", {}).get("models") or earlier.get("models", {})
    return float(chosen.get("pseudocount", ModelSettings().pseudocount))


def _subjects(table: Table, column: str | None) -> pd.Series | None:
    """The independent units, as a run would settle them."""
    declared = Dataset.of(table, subject=column.split(",") if column else None)
    design = settle(table, declared.design, table.metadata)
    return None if design.unit is None else pd.Series(design.units, design.samples)
