"""The tables in the report's section on community types."""

from collections.abc import Iterator

import pandas as pd

from cotaxa.analyses.listings import listed
from cotaxa.analyses.lists import series
from cotaxa.analyses.mixtures.drivers import classified
from cotaxa.analyses.mixtures.stage import MixtureResult, equality_table
from cotaxa.analyses.mixtures.types import CommunityTypes
from cotaxa.analyses.section import Listing
from cotaxa.tables.table import Table

LISTED_DRIVERS = 10
LISTED_CONTRASTS = 5
LISTED_IN_BLOCK = 12


def type_listings(
    result: MixtureResult, types: CommunityTypes, table: Table
) -> Iterator[tuple[str, Listing]]:
    def listing(caption: str, rows: pd.DataFrame, file: str, **names: str) -> tuple[str, Listing]:
        path = f"mixtures/{file}.tsv"
        return file, listed(caption, rows, names, path, names_samples="sample_id" in names)

    yield listing(
        "Criteria for each number of types. For Laplace, BIC and AIC, lower is better.",
        types.selection.round(1).assign(
            supported=types.selection["supported"].astype(object).where(types.selection["k"] > 1)
        ),
        "selection",
        k="Types",
        loglik="Log likelihood",
        laplace="Laplace",
        bic="BIC",
        aic="AIC",
        heldout_loglik="Held-out log likelihood",
        supported="Predicts better than fewer",
    )
    if types.mixture.k > 1:
        yield listing(
            "The community types. A larger alpha sum means that a type's samples are more alike.",
            types.clusters,
            "clusters",
            cluster="Type",
            samples="Samples",
            subjects="Independent units",
            weight="Weight",
            alpha_sum="Alpha sum",
            stability="Stability",
        )
        drivers = types.drivers.groupby("cluster").head(LISTED_DRIVERS)
        yield listing(
            "The taxa that drive each type, the greatest contrast first.",
            drivers.assign(taxon=drivers["taxon"].map(table.display)),
            "drivers",
            cluster="Type",
            taxon="Taxon",
            share="Mean share",
            share_elsewhere="Mean share elsewhere",
            prevalence="Prevalence",
            prevalence_elsewhere="Prevalence elsewhere",
        )
        contrasts = classified(types.contrasts, table)
        contrasts = contrasts.groupby(["cluster_a", "cluster_b"]).head(LISTED_CONTRASTS)
        yield listing(
            "What differs most between every two types. The same data made the types, so these "
            "differences are not tested.",
            contrasts.assign(taxon=contrasts["taxon"].map(table.display)),
            "contrasts",
            cluster_a="Type",
            cluster_b="Other type",
            taxon="Taxon",
            share_a="Mean share",
            share_b="Mean share in the other",
        )
        yield listing(
            "The likeliest type of each sample.",
            types.assignments,
            "assignments",
            sample_id="Sample",
            cluster="Type",
            probability="Probability",
        )
    if result.moves is not None:
        yield listing(
            "Moves between types",
            result.moves.table.query("steps > 0"),
            "moves",
            from_cluster="From type",
            to_cluster="To type",
            steps="Steps",
            share="Share of those from it",
            subjects="Subjects",
        )
    rows = equality_table(types, table)
    blocks = rows[rows["block_size"] > 1].groupby(["cluster", "block"], as_index=False)
    if blocks.ngroups:
        yield listing(
            "Blocks of about equally abundant taxa.",
            blocks.agg(
                size=("block_size", "first"),
                share=("block_share", "first"),
                taxa=("taxon", lambda taxa: series(map(table.display, taxa), LISTED_IN_BLOCK)),
            ),
            "equalities",
            cluster="Type",
            block="Block",
            size="Size",
            share="Expected share of each",
            taxa="Taxa",
        )
