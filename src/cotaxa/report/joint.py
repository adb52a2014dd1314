"""The report's account of a dataset of several tables."""

import pandas as pd

from cotaxa.analyses.prose import Prose
from cotaxa.analyses.section import Listing, Part, Section
from cotaxa.tables.table import Table


def joint_section(joined: Table, ledger: pd.DataFrame, description: str | None) -> Section:
    """How the tables were matched."""
    prose = Prose(__file__, joined=joined)
    unmatched = joined.dropped[["id", "step"]].set_axis(["Id", "Why"], axis="columns")
    listings = [
        Listing("The tables, and what they share", ledger, "filters.tsv"),
        Listing("The samples that a table lacks", unmatched, "dropped.tsv", names_samples=True),
    ]
    about = prose.paragraphs("about")
    return Section(
        "Tables",
        finding=prose("kept"),
        alerts=prose.paragraphs("alerts"),
        paragraphs=[description] if description else [],
        parts=[Part("How the tables were matched", "", about, [], listings, folded=True)],
        methods=prose("methods"),
    )
