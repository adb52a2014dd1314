"""The public studies that benchmarks read. They are not shipped."""

import os
from pathlib import Path

import pandas as pd

from benchmarks.measure import ROOT

STUDIES = Path(os.environ.get("STUDIES", ROOT / "../shared/data/studies")).resolve()
"""A folder for each study, with `table.tsv.gz` (samples in rows) and `metadata.tsv`."""
COHORTS = STUDIES.parent / "cohorts"
"""The same, named PANEL-COHORT. A sample's `group` is `case` or `control`."""


def study(name: str | Path, least_reads: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The counts and the metadata in a folder. Of several tables, the first is read."""
    counts = pd.read_csv(min((STUDIES / name).glob("*.tsv.gz")), sep="\t", index_col=0)
    metadata = pd.read_csv(STUDIES / name / "metadata.tsv", sep="\t", index_col=0)
    counts = counts[counts.sum(axis=1) >= least_reads]
    return counts, metadata.loc[counts.index]


def cohorts() -> dict[str, tuple[pd.DataFrame, pd.Series]]:
    """Each cohort's samples of at least 500 reads, and their groups. Some have none."""
    read = {folder.name: study(folder, 500) for folder in sorted(COHORTS.glob("*-*"))}
    return {name: (counts, metadata["group"]) for name, (counts, metadata) in read.items()}


def cases_and_controls() -> dict[str, tuple[pd.DataFrame, pd.Series]]:
    """The samples that have a group, and which are cases."""
    return {
        name: (counts[group.notna()], group.dropna() == "case")
        for name, (counts, group) in cohorts().items()
    }


def commonest(counts: pd.DataFrame, taxa: int = 100) -> pd.DataFrame:
    return counts[(counts > 0).mean().sort_values(ascending=False, kind="stable").index[:taxa]]
