"""A network as GraphML, for Cytoscape and Gephi."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from cotaxa.analyses.network.result import Network
from cotaxa.files import replacing
from cotaxa.tables.table import Table

NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def write_graphml(found: Network | None, table: Table, path: Path) -> None:
    """Every taxon tested, and the selected edges. `weight` is positive, as Gephi needs."""
    import networkx as nx  # slow to import

    graph = nx.Graph()
    if found is not None:
        ids = {taxon: _xml(taxon) for taxon in found.taxa}
        for node in found.nodes.to_dict("records"):
            taxon = node.pop("taxon")
            graph.add_node(ids[taxon], **_attributes({"label": table.labels[taxon], **node}))
        for edge in found.selected.drop(columns="selected").to_dict("records"):
            ends = ids[edge.pop("taxon_a")], ids[edge.pop("taxon_b")]
            value = edge["partial_correlation"]
            # A key's id is its name, which the nodes have taken.
            edge["has_unclassified"] = edge.pop("unclassified")
            sign = "positive" if value > 0 else "negative"
            graph.add_edge(*ends, weight=abs(value), sign=sign, **_attributes(edge))
    with replacing(path) as scratch:
        nx.write_graphml(graph, scratch, named_key_ids=True)


def _attributes(row: Mapping[Any, Any]) -> dict[str, Any]:
    """Without the missing values, which not every reader of GraphML takes."""
    known = {name: value for name, value in row.items() if pd.notna(value)}
    return {name: _xml(value) if isinstance(value, str) else value for name, value in known.items()}


def _xml(text: str) -> str:
    """`text`, with the characters that XML cannot hold spelt out."""
    return NOT_XML.sub(lambda match: ascii(match[0])[1:-1], text)
