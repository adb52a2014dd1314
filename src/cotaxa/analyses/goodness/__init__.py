"""Whether a model fits, where it fails, and which model is best."""

from pydantic import Field

from cotaxa.analyses.analysis import Analysis
from cotaxa.analyses.settings import BaseSettings


class ComparisonSettings(BaseSettings):
    repeats: int = Field(default=5000, ge=1)
    """N of the paper's Steps 1-4."""
    replicates: int = Field(default=99, ge=19)
    """The most refitted replicates in a test of fit."""
    stop_early: bool = True
    """Whether a test of fit stops once its verdict is settled."""
    resamples: int = Field(default=20, ge=10)
    """Refits behind each interval. With few, intervals are a little wider, not less safe."""
    folds: int = Field(default=5, ge=2)
    """Folds of the ranking."""
    max_samples: int = Field(default=1000, ge=50)
    """The most samples that any test or ranking uses at once. Fewer are used above 150 parts."""


ANALYSIS = Analysis(
    package=__name__,
    stage="tests",
    description="Test and rank the families, and give their parameters intervals.",
    heading="Which model fits?",
    settings=ComparisonSettings,
    outputs=("comparison.tsv", "tests/misfit.tsv", "tests/parameters.tsv", "tests/taus.tsv"),
    design=("subject",),
    requires=("models",),
    follows=("mixtures",),
)
