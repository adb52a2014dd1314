"""The report's account of a dataset of several tables."""

import pandas as pd

from cotaxa.analyses.section import Listing, Section
from cotaxa.tables.table import Table


def joint_section(joined: Table, ledger: pd.DataFrame, description: str | None) -> Section:
    """How the tables were matched."""
    sizes = joined.taxa["table"].value_counts(sort=False)
    tables = ", ".join(f"{name} ({size:,} taxa)" for name, size in sizes.items())
    kept = f"{joined.shape[0]:,} samples are in all of the tables: {tables}."
    dropped, alerts = joined.dropped, []
    if len(dropped):
        causes = ", ".join(f"{len(ids):,} {step}" for step, _, ids in joined.removals)
        alerts.append(
            f"Samples that are not in every table ({dropped['id'].nunique():,}) are left out of "
            f"the joint network: {causes}. They are named in dropped.tsv."
        )
    unmatched = dropped[["id", "step"]].set_axis(["Id", "Why"], axis="columns")
    return Section(
        "Tables",
        finding=kept,
        alerts=alerts,
        paragraphs=[
            *filter(None, [description]),
            "Each table was filtered apart and has a scale of its own. The network joins them, on "
            "the samples that all have. Every other analysis takes one table at a time, with all "
            "of its samples, and its files are in that table's folder under tables/.",
        ],
        listings=[
            Listing("The tables, and what they share", ledger, "filters.tsv"),
            Listing("The samples that a table lacks", unmatched, "dropped.tsv", names_samples=True),
        ],
        methods=f"The tables were filtered apart and matched by sample id. {kept}",
    )
