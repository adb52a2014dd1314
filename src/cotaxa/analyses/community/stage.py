"""The workflow's `community` stage, and the files that it writes."""

from pathlib import Path

from cotaxa.analyses.community import Settings
from cotaxa.analyses.community.estimate import estimate_community
from cotaxa.analyses.community.result import Community
from cotaxa.files import write_tsv
from cotaxa.study.dataset import Dataset
from cotaxa.tables.table import Table


def run(dataset: Dataset, settings: Settings, *, seed: int, unfiltered: Table) -> Community:
    return estimate_community(dataset, settings, seed, unfiltered)


def write(result: Community, table: Table, folder: Path) -> None:
    folder = folder / "community"
    diversity = result.diversity.assign(depth=result.depth)
    for name, rows in (("diversity", diversity), ("ordination", result.ordination)):
        write_tsv(rows.rename_axis("sample_id").reset_index(), folder / f"{name}.tsv")
    for name in ("diversity_tests", "tests", "composition"):
        write_tsv(getattr(result, name), folder / f"{name}.tsv")
