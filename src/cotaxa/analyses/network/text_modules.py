"""What the report says of the network's modules and hubs."""

import pandas as pd

from cotaxa.analyses.network.result import Network
from cotaxa.analyses.network.wording import listing
from cotaxa.analyses.section import Part
from cotaxa.analyses.wording import count, series
from cotaxa.tables.table import Table

SHOWN = 3
STABLE = 0.5
"""A module or a hub that fewer halves repeat is not named."""


def parts(found: Network, table: Table) -> list[Part]:
    joined = found.nodes[found.nodes["module"] > 0]
    if joined.empty:
        return []
    joined = joined.sort_values("degree", ascending=False, kind="stable")
    rows = joined.sort_values("module", kind="stable")
    stability = (
        "Stability runs from 0 to 1, and says how well random halves of the data repeat a module "
        f"or a hub. One below {STABLE} is not named here."
    )
    return [
        Part(
            "Modules and hubs",
            paragraphs=[_modules(joined, table), f"{_hubs(joined, table)} {stability}"],
            figures=["network"],
            listings=[listing("Each taxon's module", rows, "nodes.tsv", table)],
        )
    ]


def facts(found: Network) -> dict[str, list[str]]:
    sizes = found.nodes["module"].value_counts()
    known: dict[str, list[str]] = {}
    for node in found.nodes.query("degree > 0").to_dict("records"):
        own = known.setdefault(node["taxon"], [])
        if node["module_stability"] >= STABLE:
            own.append(
                f"In the network of all samples it is in module {node['module']}, of "
                f"{sizes[node['module']]} taxa (stability {node['module_stability']:.2f})."
            )
        if node["hub"] and node["hub_stability"] >= STABLE:
            own.append(f"It is a hub of all samples (stability {node['hub_stability']:.2f}).")
    return known


def _modules(joined: pd.DataFrame, table: Table) -> str:
    text = (
        f"The {len(joined)} taxa with an association form "
        f"{count(joined['module'].nunique(), 'module')}. A module is a set that is joined more "
        "within itself than to the rest."
    )
    for number, own in joined[joined["module"] <= SHOWN].groupby("module"):
        if len(own) > 2 and own["module_stability"].mean() >= STABLE:
            centre = own.sort_values("unclassified", kind="stable")["taxon"].iloc[0]
            text += (
                f" Module {number} has {len(own)} taxa around {table.labels[centre]} (stability "
                f"{own['module_stability'].mean():.2f})."
            )
    return text


def _hubs(joined: pd.DataFrame, table: Table) -> str:
    named = joined["hub"] & ~joined["unclassified"]
    hubs = [
        f"{table.labels[hub.taxon]} ({hub.degree} partners, stability {hub.hub_stability:.2f})"
        for hub in joined[named & (joined["hub_stability"] >= STABLE)].head(SHOWN).itertuples()
    ]
    if not hubs:
        return "No named taxon is a stable hub."
    return f"A hub has unusually many partners. Here {series(hubs)} lead{'s' * (len(hubs) == 1)}."
