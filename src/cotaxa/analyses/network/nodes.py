"""Modules and hubs of a network, and how well halves of the data repeat them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import pdtrc

from cotaxa.arrays import Array, BoolArray, IntArray
from cotaxa.latent.dependence.partial import pairs

HUB_TAIL = 0.05
"""A hub has a degree that a Poisson law, at the connected taxa's mean, reaches this rarely."""
STABLE = 0.5
"""The least stability of a hub, or mean stability of a module's taxa, that the report names."""


class EdgeList(NamedTuple):
    places: IntArray
    """In the order of `pairs`."""
    weights: Array

    @classmethod
    def strongest(cls, evidence: Array, correlation: Array, edges: int) -> "EdgeList":
        places = np.argpartition(-evidence, max(edges - 1, 0))[:edges].copy()
        return cls(places, np.abs(correlation[places]))


class Roles(NamedTuple):
    """By taxon."""

    degree: IntArray
    module: IntArray
    """From 1, the largest first. A taxon without an edge has 0."""
    hub: BoolArray


def _roles(taxa: pd.Index, edges: EdgeList) -> Roles:
    import networkx as nx  # slow to import

    ends = np.array(pairs(len(taxa)))[:, edges.places]
    degree = np.bincount(ends.ravel(), minlength=len(taxa))
    module = np.zeros(len(taxa), np.int64)
    if not ends.size:
        return Roles(degree, module, degree > 0)
    # Louvain's method visits taxa in turn. In the order of their names, that of the table is moot.
    by_name = np.argsort(taxa.map(str).to_numpy(), kind="stable")
    first, second = np.sort(by_name.argsort()[ends], axis=0).tolist()
    graph = nx.Graph()
    graph.add_weighted_edges_from(sorted(zip(first, second, edges.weights.tolist(), strict=True)))
    found = nx.community.louvain_communities(graph, seed=0)
    for number, members in enumerate(sorted(found, key=lambda m: (-len(m), min(m))), start=1):
        module[by_name[list(members)]] = number
    tail = pdtrc(np.maximum(degree - 1, 0), degree[degree > 0].mean())
    return Roles(degree, module, tail <= HUB_TAIL)


def node_table(taxa: pd.Index, graphs: Sequence[EdgeList]) -> pd.DataFrame:
    """Each taxon's roles in the first graph, with their stability over the others."""
    whole, *halves = (_roles(taxa, edges) for edges in graphs)
    kept = np.mean([_kept_partners(whole.module, half.module) for half in halves], axis=0)
    nodes = pd.DataFrame(
        {
            "taxon": taxa,
            **whole._asdict(),
            "module_stability": np.where(whole.module > 0, kept, np.nan),
            "hub_stability": np.mean([half.hub for half in halves], axis=0),
        }
    )
    return nodes.assign(
        stable_module=nodes.groupby("module")["module_stability"].transform("mean") >= STABLE,
        stable_hub=nodes["hub"] & (nodes["hub_stability"] >= STABLE),
    )


def _kept_partners(whole: IntArray, half: IntArray) -> Array:
    """For each taxon, the Jaccard index of the others in its module here and there.

    Only taxa that have a module in the whole are counted.
    """
    table = np.zeros((whole.max() + 1, half.max() + 1))
    np.add.at(table, (whole, half), whole > 0)
    both = np.maximum(table[whole, half] - 1, 0) * (half > 0)
    either = table.sum(axis=1)[whole] + table.sum(axis=0)[half] - table[whole, half] - 1
    return np.asarray(both / np.maximum(either, 1))
