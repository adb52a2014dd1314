"""Community types: Dirichlet-multinomial mixtures and equalities among their alphas."""

from pydantic import Field

from cotaxa.analyses.analysis import Analysis
from cotaxa.analyses.settings import BaseSettings


class MixtureSettings(BaseSettings):
    max_k: int = Field(default=7, ge=1)
    """Mixtures of 1 to this many components are fitted."""
    k: int | None = Field(default=None, ge=1)
    """The number of types to report, or null to choose it from the data."""
    depth: int | None = Field(default=None, ge=100, le=10**12)
    """For a table of proportions, about how many reads a sample had, or null to recover the counts
    from the proportions."""
    starts: int = Field(default=2, ge=1)
    """Independent searches for each k, each from several starting points."""
    folds: int = Field(default=5, ge=2)
    """Folds of the held-out likelihood. A subject's samples stay in one fold."""
    resamples: int = Field(default=20, ge=1)
    """Refits on half of the subjects, for each cluster's stability."""
    population: int = Field(default=20, ge=1)
    """Organisms that survive each generation of the search for equal alphas."""
    generations: int | None = Field(default=None, ge=1)
    """The most generations of that search, or null to go on while fitness rises."""


ANALYSIS = Analysis(
    package=__name__,
    description="Find community types, test whether they are distinct, and find equal alphas.",
    heading="Are there types?",
    settings=MixtureSettings,
    outputs=(
        "mixtures/selection.tsv",
        "mixtures/separation.tsv",
        "mixtures/assignments.tsv",
        "mixtures/clusters.tsv",
        "mixtures/drivers.tsv",
        "mixtures/contrasts.tsv",
        "mixtures/ordination.tsv",
        "mixtures/groups.tsv",
        "mixtures/moves.tsv",
        "mixtures/equalities.tsv",
        "mixtures/model.json",
        "mixtures/constrained_model.json",
    ),
    design=("subject", "group", "time"),
)
