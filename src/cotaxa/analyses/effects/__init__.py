"""Which taxa change with a group, a covariate or time."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field

from cotaxa.analyses.analysis import DESIGN_PARTS, Analysis
from cotaxa.analyses.settings import BaseSettings


class Settings(BaseSettings):
    fdr: float = Field(default=0.05, gt=0, lt=1)
    """The false discovery rate within each term, as a share such as 0.05."""


def _check(dataset: Any, entry: Mapping[str, Any]) -> None:
    """Refuse an unusable load before any stage has run."""
    if dataset.design.load is not None:
        from cotaxa.analyses.effects.samples import checked_load

        checked_load(dataset.design.load)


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
        "effects/by_group.tsv",
        "effects/visits.tsv",
        "effects/untested.tsv",
        "effects/set_aside.tsv",
        "effects/left_out.tsv",
    ),
    design=DESIGN_PARTS,
    applies=lambda dataset: any(map(dataset.get, ("group", "covariates", "time", "formula"))),
    applies_to="a group, a covariate, a formula or a time",
    check=_check,
)
