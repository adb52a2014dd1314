"""Which taxa change with a group, a covariate or time."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field

from cotaxa.analyses.analysis import Analysis
from cotaxa.analyses.settings import BaseSettings


class Settings(BaseSettings):
    fdr: float = Field(default=0.05, gt=0, lt=1)
    """The false discovery rate within each term, as a share such as 0.05."""
    reference: dict[str, str] = Field(default={})
    """For a column, the level that the others are compared with, as in `{diagnosis: healthy}`.
    Otherwise it is the first declared, or in sorted order. A column of numbers named here is read
    as categories."""
    load: str | None = None
    """The column that holds each sample's total load, such as cells per gram. Changes are then
    absolute, and not relative to the typical taxon."""


def _check(dataset: Any, entry: Mapping[str, Any]) -> None:
    ANALYSIS.module("stage").check(dataset, Settings(**entry["effects"]))


ANALYSIS = Analysis(
    package=__name__,
    description="Estimate each taxon's change with the group, the covariates and time.",
    heading="What differs?",
    settings=Settings,
    outputs=(
        "effects/effects.tsv",
        "effects/terms.tsv",
        "effects/overall.tsv",
        "effects/pairwise.tsv",
        "effects/set_aside.tsv",
        "effects/left_out.tsv",
    ),
    design=("subject", "group", "covariates", "time"),
    all_metadata=True,
    applies=lambda dataset: any(map(dataset.get, ("group", "covariates", "time", "formula"))),
    applies_to="a group, a covariate or a time",
    check=_check,
)
