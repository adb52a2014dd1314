"""Associations between taxa, with an error rate that holds."""

from typing import Literal

from pydantic import Field, NonNegativeInt

from cotaxa.analyses.analysis import Analysis
from cotaxa.analyses.settings import BaseSettings


class Settings(BaseSettings):
    fdr: float = Field(default=0.05, gt=0, lt=1)
    """The false discovery rate, as a share such as 0.05."""
    gradients: Literal["auto"] | NonNegativeInt = "auto"
    """How many hidden gradients to adjust for, or `auto` for each as far as it stands out."""
    splits: int = Field(default=5, ge=1)
    """How often the subjects are split into halves, for the stability of edges and modules."""

    @property
    def given_gradients(self) -> int | None:
        return None if self.gradients == "auto" else self.gradients


ANALYSIS = Analysis(
    package=__name__,
    description="Estimate the network of associations, and compare the groups.",
    heading="What goes together?",
    settings=Settings,
    outputs=(
        "network/edges.tsv",
        "network/nodes.tsv",
        "network/network.graphml",
        "network/gradients.tsv",
        "network/loadings.tsv",
        "network/agreements.tsv",
        "network/set_aside.tsv",
        "network/left_out.tsv",
        "network/groups.tsv",
        "network/group-*.tsv",
        "network/group-*.graphml",
        "network/comparisons.tsv",
        "network/confounders.tsv",
        "network/differences.tsv",
        "network/within.tsv",
        "network/within.graphml",
        "network/between.tsv",
        "network/between.graphml",
        "network/lagged.tsv",
        "network/dynamics.tsv",
        "network/trajectories.tsv",
    ),
    design=("subject", "group", "covariates", "time"),
    all_metadata=True,
    joins_tables=True,
)
