"""What the report says of hidden gradients, and the pairs that they explain."""

import pandas as pd

from cotaxa.analyses.network.agreement import DEPTH, TOGETHER
from cotaxa.analyses.network.result import Network
from cotaxa.analyses.network.wording import is_quotable, listing, named_first, prose_of
from cotaxa.analyses.prose import Prose
from cotaxa.analyses.section import Part
from cotaxa.tables.table import Table

MOST_EXPLAINED = 200
LEAST_LOADING = 0.3
LEAST_PLAIN = 0.3
"""A column that explains less of a gradient stays off the first screen."""


def parts(found: Network, table: Table) -> list[Part]:
    explained, prose = _explained(found), _prose(found, table)
    if explained.empty and found.gradients.columns.empty:
        return []
    columns = ["taxon_a", "taxon_b", "explained_by", "marginal_correlation"]
    caption = "Pairs that are correlated mainly through a gradient or a covariate"
    if len(explained) > MOST_EXPLAINED:
        caption += f": {MOST_EXPLAINED} of {len(explained):,}"
    agreements = found.agreements.drop(columns="p")
    listings = [
        listing("Metadata that agree with hidden structure", agreements, "agreements.tsv", table),
        listing(caption, explained[columns].head(MOST_EXPLAINED), "edges.tsv", table),
    ]
    finding = prose("finding", explained["explained_by"].value_counts())
    paragraphs = prose.paragraphs("gradients", LEAST_LOADING)
    figures = ["network_gradients"]
    return [Part("Indirect links", finding, paragraphs, figures, listings, folded=True)]


def alerts(found: Network, table: Table) -> list[str]:
    return _prose(found, table).paragraphs("alert", LEAST_PLAIN)


def _prose(found: Network, table: Table) -> Prose:
    best = found.agreements[found.agreements["best"]].set_index("structure")
    return prose_of(__file__, found, table, best=best, depth=DEPTH, together=TOGETHER)


def _explained(found: Network) -> pd.DataFrame:
    """The strongest first, but those that are poorly measured, or touch a bin, last."""
    rows = found.edges[found.edges["explained_by"] != ""]
    size, precise = rows["marginal_correlation"].abs(), is_quotable(rows, "marginal_correlation")
    rows = rows.assign(size=size, precise=precise)
    return named_first(rows.sort_values(["precise", "size"], ascending=False))
