"""What holds across several studies."""

from pydantic import Field

from cotaxa.analyses.analysis import Analysis
from cotaxa.analyses.settings import BaseSettings


class Settings(BaseSettings):
    fdr: float = Field(default=0.05, gt=0, lt=1)
    """The false discovery rate of what holds across the datasets."""


ANALYSIS = Analysis(
    package=__name__,
    description="Combine the effects and the networks of several datasets.",
    heading="What holds across studies?",
    settings=Settings,
    outputs=(),
    applies=lambda dataset: False,  # it runs once, on all of them
    selectable=False,
)
