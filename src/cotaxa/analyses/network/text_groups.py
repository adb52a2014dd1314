"""What the report says of the groups' networks, and of what is confounded with the group."""

from cotaxa.analyses.network.result import Network
from cotaxa.analyses.network.samples import FEWEST_GROUP_SAMPLES
from cotaxa.analyses.network.stage import NetworkResult, group_summary
from cotaxa.analyses.network.wording import listing, named_first, prose_of
from cotaxa.analyses.section import Part
from cotaxa.latent.observations import FEWEST_SUBJECTS
from cotaxa.tables.table import Table

TITLE = "Between groups"


def parts(result: NetworkResult, found: Network, table: Table) -> list[Part]:
    if result.group is None:
        return []
    prose = prose_of(__file__, found, table, group=result.group)
    finding = prose("too_small", FEWEST_GROUP_SAMPLES, FEWEST_SUBJECTS)
    if found.differences is None or found.comparisons is None:
        return [Part(TITLE, finding, folded=True)]
    differing = named_first(found.differences[found.differences["selected"]])
    if len(found.comparisons):
        finding = prose("finding", differing)
    listings = [
        listing("Groups", group_summary(result), "groups.tsv", table),
        listing("The groups' networks as a whole", found.comparisons, "comparisons.tsv", table),
        listing("Differences between groups", differing, "differences.tsv", table),
    ]
    figures = ["network_differences", "network_groups"]
    paragraphs = prose.paragraphs("about", differing)
    return [Part(TITLE, finding, paragraphs, figures, listings, folded=differing.empty)]


def alerts(result: NetworkResult, found: Network, table: Table) -> list[str]:
    if found.confounders.empty:
        return []
    prose = prose_of(__file__, found, table, group=result.group)
    return prose.paragraphs("alerts", result.covariates)


def methods(found: Network, table: Table) -> str:
    if found.comparisons is None or found.comparisons.empty:
        return ""
    return prose_of(__file__, found, table)("methods")
