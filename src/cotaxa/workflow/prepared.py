"""A dataset as the first step of a run leaves it for all the others."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import pandas as pd

from cotaxa.analyses.analysis import Analysis
from cotaxa.errors import CotaxaError
from cotaxa.files import PathLike
from cotaxa.study.dataset import Dataset
from cotaxa.study.design import Design
from cotaxa.study.joining import joint_metadata
from cotaxa.tables.read import read_table
from cotaxa.tables.table import Table
from cotaxa.workflow.jobs import load

Entry = Mapping[str, Any]
"""A dataset's settings, as `Plan.entry` gives them."""

PICKLE = "prepared.pickle"
UNFILTERED = "unfiltered"
"""The kept samples with all their taxa, in a file that only the stage that needs it loads."""


@dataclass(frozen=True, eq=False)
class Prepared:
    """Of the metadata, it has only the columns that the user named."""

    table: Table
    ledger: pd.DataFrame
    design: Design
    source: dict[str, str]
    has_more_metadata: bool
    unfiltered: Table | None = None
    """It is saved apart."""

    @classmethod
    def load(cls, work: PathLike, entry: Entry) -> Self:
        prepared: Self = load(place_in(work, entry) / PICKLE)
        return prepared

    def dataset(self, analysis: Analysis, entry: Entry) -> Dataset:
        """The table and its design, with as much of the metadata as `analysis` asks for."""
        table = self.table.with_public_notes()
        if analysis.all_metadata and self.has_more_metadata:
            table = replace(table, metadata=_metadata(entry).loc[table.sample_ids])
        return Dataset(table, self.design)


def place_in(work: PathLike, entry: Entry) -> Path:
    """The work of `prepare_table` is laid out like the results folder."""
    return Path(work, entry["name"].partition("/")[2])


def read(entry: Entry) -> Table:
    files = entry["files"]
    options = {"taxa_in": entry.get("taxa_in"), "rank": entry.get("rank")}
    metadata, taxonomy = files.get("metadata"), files.get("taxonomy")
    return read_table(files["table"], metadata, taxonomy=taxonomy, **options)


@contextmanager
def naming_table(entry: Entry) -> Iterator[None]:
    """Say which table a refusal is about, if it is one of several."""
    try:
        yield
    except CotaxaError as error:
        if "/" not in entry["name"]:
            raise
        raise CotaxaError(f"In {Path(entry['name']).name}: {error}") from None


def _metadata(entry: Entry) -> pd.DataFrame:
    if "tables" not in entry:
        return read(entry).metadata
    return joint_metadata(map(_metadata, entry["tables"].values()))
