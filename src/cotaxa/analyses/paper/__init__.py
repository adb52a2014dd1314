"""The first paper's Section 4, computed again."""

from cotaxa.analyses.analysis import Analysis

ANALYSIS = Analysis(
    package=__name__,
    description="Fit the paper's five-part composition, and set our numbers beside its own.",
    heading="Does the paper reproduce?",
    outputs=("numbers.tsv", *(f"figure{n}.{end}" for n in range(1, 5) for end in ("png", "pdf"))),
    applies=lambda dataset: bool(dataset.get("regenerate_paper")),
    selectable=False,
)
