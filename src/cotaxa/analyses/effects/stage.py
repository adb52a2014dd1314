"""The workflow's `effects` stage, and the files that it writes."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

from cotaxa.analyses.effects import Settings
from cotaxa.analyses.effects.estimate import estimate_effects
from cotaxa.analyses.effects.result import Effects
from cotaxa.analyses.effects.tables import COLUMNS
from cotaxa.files import write_tsv
from cotaxa.study.dataset import Dataset
from cotaxa.study.terms import NothingTestedError
from cotaxa.tables.table import Table

OPTIONAL = ("pairwise", "overall", "by_group", "visits", "untested", "set_aside", "left_out")
"""The tables that are written if they have rows."""


@dataclass(frozen=True)
class EffectsResult:
    effects: Effects | None
    skipped: str = ""
    """Why there are no effects."""


def run(dataset: Dataset, settings: Settings, *, seed: int, threads: int = 1) -> EffectsResult:
    try:
        with threadpool_limits(1):
            return EffectsResult(estimate_effects(dataset, settings.fdr))
    except NothingTestedError as error:
        return EffectsResult(None, str(error))


def write(result: EffectsResult, table: Table, folder: Path) -> None:
    """Write `effects/`. Without effects, `effects.tsv` holds only its header."""
    found, folder = result.effects, Path(folder) / "effects"
    rows = pd.DataFrame(columns=COLUMNS) if found is None else found.table
    write_tsv(_label_beside_id(rows), folder / "effects.tsv")
    if found is None:
        return
    write_tsv(found.comparisons, folder / "terms.tsv")
    for name in OPTIONAL:
        if len(rows := getattr(found, name)):
            write_tsv(_label_beside_id(rows), folder / f"{name}.tsv")


def _label_beside_id(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[sorted(rows.columns, key=lambda name: name not in ("taxon", "label"))]
