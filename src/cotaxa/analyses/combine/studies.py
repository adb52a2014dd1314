"""A study's findings without its samples, from a result in Python or from a results folder."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import yaml

from cotaxa.analyses.effects.result import Effects
from cotaxa.analyses.network.result import Network
from cotaxa.errors import CotaxaError
from cotaxa.files import PathLike, read_tsv
from cotaxa.tables.labels import describe_taxa

_TEXTS = ("id", "taxon", "taxon_a", "taxon_b", "term", "covariate", "level", "reference", "lineage")
_TEXTS_OF_TERMS = ("meaning", "part_of", "within", "per", "sample_id")


@dataclass(frozen=True, eq=False)
class Study:
    taxa: pd.DataFrame
    """The `lineage`, `name` and `unclassified` flag of each taxon, by id."""
    effects: pd.DataFrame | None = None
    """The rows of every one of `terms`."""
    terms: pd.DataFrame | None = None
    is_absolute: bool = False
    edges: pd.DataFrame | None = None
    source: str = ""
    """The checksum of its table, if that is known."""
    samples: frozenset[str] = frozenset()
    """Their ids, if those were shared. They only show whether two studies are independent."""


def as_study(name: str, given: Effects | Network | PathLike) -> Study:
    if isinstance(given, Effects):
        taxa = given.dataset.table.taxa.set_axis(given.labels.index)
        return Study(taxa, _rows(given.table, given.pairwise), given.comparisons, bool(given.load))
    if isinstance(given, Network):
        lineages = given.about_taxa["lineage"].fillna("")
        return Study(_taxa(lineages.index, lineages), edges=given.edges)
    if not isinstance(given, str | Path):
        raise CotaxaError(f"Give {name!r} as a result of `effects` or `network`, or as a folder.")
    return read_study(Path(given))


def read_study(folder: Path, stages: Collection[str] = ("effects", "network")) -> Study:
    """Only `taxa.tsv`, `effects/` and `network/edges.tsv` are needed. They name no sample."""

    def read(name: str, *needed: str) -> pd.DataFrame | None:
        if not (path := folder / name).is_file() or name.partition("/")[0] not in (*stages, name):
            return None
        rows = read_tsv(path, (*_TEXTS, *_TEXTS_OF_TERMS))
        if len(rows) and not set(needed) <= set(rows.columns):
            raise CotaxaError(
                f"{path} lacks the column {needed[-1]!r}, so an earlier cotaxa made it, or it was "
                "edited. Run that study again."
            )
        return rows if len(rows) else None

    if (taxa := read("taxa.tsv", "id", "lineage")) is None:
        raise CotaxaError(f"{folder} has no taxa.tsv. Give a run's folder, such as results/gut.")
    effects = read("effects/effects.tsv", "bound", "standardised")
    terms, subjects = read("effects/terms.tsv"), read("subjects.tsv", "sample_id")
    if effects is not None and terms is None:
        raise CotaxaError(f"{folder / 'effects'} has no terms.tsv. Copy that folder whole.")
    saved = folder / "settings.yaml"
    about = yaml.safe_load(saved.read_bytes()) if saved.is_file() else {}
    return Study(
        _taxa(pd.Index(taxa["id"]), taxa["lineage"]),
        None if effects is None else _rows(effects, read("effects/pairwise.tsv")),
        terms,
        bool(about.get("settings", {}).get("load")),
        read("network/edges.tsv", "estimate", "standard_error"),
        about.get("table_sha256", ""),
        frozenset(() if subjects is None else subjects["sample_id"]),
    )


def _taxa(ids: pd.Index, lineages: pd.Series) -> pd.DataFrame:
    return describe_taxa(list(map(str, ids)), list(lineages)).set_axis(ids)


def _rows(table: pd.DataFrame, pairwise: pd.DataFrame | None) -> pd.DataFrame:
    rows = table if pairwise is None or pairwise.empty else pd.concat([table, pairwise])
    return rows.dropna(subset="p").drop_duplicates(["term", "taxon"])
