"""The community as a whole: its diversity and its composition, by each term of the design."""

from typing import Literal

from pydantic import Field, field_validator

from cotaxa.analyses.analysis import DESIGN_PARTS, Analysis
from cotaxa.analyses.settings import BaseSettings

MOST_SAMPLES = 20_000
"""Of a larger table, distances are between so many, spread evenly over the units."""


class Settings(BaseSettings):
    distance: Literal["bray-curtis", "jaccard", "aitchison"] = "bray-curtis"
    """The distance between samples: `bray-curtis`, `jaccard` or `aitchison`."""
    permutations: int = Field(default=999, ge=19, le=10**6)
    """Rearrangements behind each p-value of composition and of spread."""

    @field_validator("distance", mode="before")
    @classmethod
    def _as_spelt(cls, name: object) -> object:
        return "bray-curtis" if str(name).lower().startswith("bray") else str(name).lower()


ANALYSIS = Analysis(
    package=__name__,
    description="Compare diversity and composition by each term of the design.",
    heading="What is the community like?",
    settings=Settings,
    outputs=(
        "community/diversity.tsv",
        "community/diversity_tests.tsv",
        "community/ordination.tsv",
        "community/tests.tsv",
        "community/composition.tsv",
    ),
    design=DESIGN_PARTS,
)
