"""The report's section on associations between taxa."""

import math
from collections.abc import Callable

import pandas as pd

from cotaxa.analyses.network import text_cards, text_groups, text_structure
from cotaxa.analyses.network.layers import every_layer
from cotaxa.analyses.network.layout import roles
from cotaxa.analyses.network.nodes import HUB_TAIL, STABLE
from cotaxa.analyses.network.result import Network
from cotaxa.analyses.network.stage import NetworkResult, set_aside
from cotaxa.analyses.network.time import text as time_text
from cotaxa.analyses.network.wording import associations, listing, prose_of
from cotaxa.analyses.prose import Prose
from cotaxa.analyses.references import BENJAMINI_HOCHBERG, BLONDEL, STEPHENS
from cotaxa.analyses.section import Graph, Listing, Part, Section
from cotaxa.latent.observations import FEWEST_SUBJECTS
from cotaxa.tables.table import Table

TITLE = "Associations between taxa"
SIZES = (0.1, 0.15, 0.2, 0.3, 0.4, 0.5)
NEAR_MISSES = 10


def section(result: NetworkResult, table: Table) -> Section:
    if (found := result.network) is None:
        are_few = result.subject and table.column(result.subject).nunique() < FEWEST_SUBJECTS
        return Section(TITLE, finding=Prose(__file__)("skipped", result.skipped, are_few))
    unit, needed = _planning(found)
    reach = {size: int(float(f"{n:.2g}")) for size in SIZES if math.isfinite(n := needed(size))}
    prose = prose_of(
        __file__, found, table, result=result, unit=unit, needed=reach, stable=STABLE, tail=HUB_TAIL
    )
    planning = Listing(
        f"{unit.capitalize()} like these needed to find an association four times in five",
        pd.DataFrame(reach.items(), columns=["Partial correlation", unit.capitalize()]),
    )
    methods = [prose("methods", table.kind == "counts")]
    methods += [text_groups.methods(found, table), time_text.methods(found, table)]
    are_adjusted = found.comparisons is not None and len(found.comparisons) > 1
    return Section(
        TITLE,
        finding=prose("finding"),
        limit=prose("limit"),
        alerts=[
            *time_text.alerts(found, table),
            *text_groups.alerts(result, found, table),
            *text_structure.alerts(found, table),
        ],
        paragraphs=prose.paragraphs("about"),
        graph=_graph(result, found),
        listings=[_associations(found, table)],
        parts=[
            *_across_tables(prose, found, table),
            *text_groups.parts(result, found, table),
            *_modules(prose, found, table),
            *text_structure.parts(found, table),
            Part("All pairs", "", [prose("all_pairs")], ["network_heat_map"], folded=True),
            Part(
                "What these samples could have shown",
                paragraphs=prose.paragraphs("reach"),
                listings=[
                    planning,
                    listing("Taxa set aside", set_aside(found), "set_aside.tsv", table),
                ],
                folded=True,
            ),
            *time_text.parts(found, table),
        ],
        facts=text_cards.facts(found),
        methods=" ".join(filter(None, methods)),
        references=[BLONDEL, STEPHENS, *[BENJAMINI_HOCHBERG] * are_adjusted],
    )


def _planning(found: Network) -> tuple[str, Callable[[float], float]]:
    """What a larger study would need more of, and how many for an association of a given size."""
    if not FEWEST_SUBJECTS <= found.subjects < found.samples:
        return "samples", found.power.samples_needed
    return "independent units", found.power.subjects_needed


def _associations(found: Network, table: Table) -> Listing:
    if found.selected.empty:
        closest = found.edges.head(NEAR_MISSES).drop(columns=["p", "explained_by"])
        return listing("The closest pairs, none of them selected", closest, "edges.tsv", table)
    return associations("Associations in all samples", found.edges, "edges.tsv", table)


def _across_tables(prose: Prose, found: Network, table: Table) -> list[Part]:
    if "table_a" not in found.edges:
        return []
    across = found.selected.query("table_a != table_b")
    tally = found.edges.groupby(["table_a", "table_b"])["selected"].agg(pairs="size", edges="sum")
    listings = [
        associations("Associations across tables", across, "edges.tsv", table),
        listing("Associations within and across tables", tally.reset_index(), "edges.tsv", table),
    ]
    return [Part("Across tables", prose("across_tables", across), listings=listings)]


def _modules(prose: Prose, found: Network, table: Table) -> list[Part]:
    joined = found.nodes.query("degree > 0").sort_values("degree", ascending=False, kind="stable")
    if joined.empty:
        return []
    members = joined[joined["stable_module"]].sort_values("module", kind="stable")
    hubs = joined[joined["stable_hub"]]
    listings = [
        listing(caption, rows.drop(columns=others), "nodes.tsv", table)
        for caption, rows, others in (
            ("Taxa in stable modules", members, ["hub_stability"]),
            ("Stable hubs", hubs, ["module", "module_stability"]),
        )
    ]
    paragraphs = prose.paragraphs("modules", members, hubs)
    return [Part("Modules and hubs", paragraphs=paragraphs, listings=listings, folded=True)]


def _graph(result: NetworkResult, found: Network) -> Graph | None:
    if result.positions.empty:
        return None
    about = roles(found, result.positions.index)
    return Graph(result.positions.join(about).rename_axis("id").reset_index(), every_layer(found))
