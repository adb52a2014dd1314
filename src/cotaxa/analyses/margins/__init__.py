"""The distribution of each taxon's share."""

from cotaxa.analyses.analysis import Analysis

ANALYSIS = Analysis(
    package=__name__,
    description="Fit each taxon's share with every margin family.",
    outputs=("margins.tsv",),
)
