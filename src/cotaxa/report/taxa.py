"""All that a report knows of each taxon, and its networks, as the data of the page's script."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

from cotaxa.analyses.section import Frame, Graph, Profiles, TaxonList
from cotaxa.analyses.wording import best_supported
from cotaxa.report.chapter import Chapter

MOST_EDGES = 15_000
"""In all the layers of a graph together."""


class TaxonIndex:
    """The taxa of all tables, numbered from 0, with the facts that the chapters give on each."""

    def __init__(self, chapters: Sequence[Chapter]) -> None:
        self.taxa: list[dict[str, Any]] = []
        self.axes: dict[str, dict[str, Any]] = {}
        """For each table, the groups and visits to which its taxa's numbers belong."""
        self._ids: dict[str, dict[str, int]] = {"": {}}
        self._names: dict[str, dict[str, int]] = {"": {}}
        records = [
            ({str(key): value for key, value in taxon.items()}, chapter.table)
            for chapter in chapters
            if chapter.section.taxa is not None
            for taxon in chapter.section.taxa.to_dict("records")
        ]
        for taxon, table in sorted(records, key=lambda each: bool(each[0]["dropped"])):
            self._add(taxon, table)
        for chapter in chapters:
            numbers = self._ids.get(chapter.table, {})
            if chapter.section.profiles is not None:
                self._add_profiles(chapter.section.profiles, chapter.table)
            for taxon_id, facts in chapter.section.facts.items():
                if facts and taxon_id in numbers:
                    topic = chapter.heading or chapter.section.title
                    said = [
                        [fact.text, [numbers[other] for other in fact.taxa]]
                        if isinstance(fact, TaxonList)
                        else fact
                        for fact in facts
                    ]
                    self.taxa[numbers[taxon_id]]["facts"].append([chapter.key, topic, said])

    def _add(self, taxon: dict[str, Any], table: str) -> None:
        number = len(self.taxa)
        self.taxa.append(taxon | {"table": table, "facts": []})
        for lookup, key in ((self._ids, "id"), (self._names, "label"), (self._names, "name")):
            lookup.setdefault(table, {}).setdefault(taxon[key], number)
            # In a joint analysis, an id that two tables have is behind its table's name.
            for joint in (taxon[key], f"{table}:{taxon[key]}"):
                lookup[""].setdefault(joint, number)

    def _add_profiles(self, profiles: Profiles, table: str) -> None:
        self.axes[table] = {
            "group": profiles.group,
            "groups": list(profiles.sizes.items()),
            "time": profiles.time,
            "visits": list(profiles.visits.items()),
            "courses": list(profiles.courses),
        }
        frames = [profiles.means, profiles.prevalences, *profiles.courses.values()]
        for taxon, *own in zip(profiles.means.index, *map(_rounded, frames), strict=True):
            self.taxa[self._ids[table][taxon]]["profile"] = own

    def names(self, table: str) -> dict[str, int]:
        """The number of each taxon of a table, or of all, by the names that listings give it."""
        return self._names.get(table, {})

    def graph(self, graph: Graph, table: str) -> dict[str, Any]:
        """Nodes with their taxon's number, and edges as [node, node, value, low, high, q].

        A layer's `partners` counts them for each node, even those of edges that were cut.
        """
        numbers = self._ids[table]
        places = {taxon: place for place, taxon in enumerate(graph.nodes["id"])}
        nodes = graph.nodes[["x", "y", "module", "hub"]].round(3)
        nodes["taxon"] = graph.nodes["id"].map(numbers)
        layers = []
        for layer in graph.layers:
            shown = layer.edges.head(MOST_EDGES // len(graph.layers))
            values = _rounded(shown[["value", "ci_low", "ci_high"]].round(3))
            edges = [
                [places[a], places[b], *own, float(f"{q:.2g}")]
                for a, b, own, q in zip(
                    shown["taxon_a"], shown["taxon_b"], values, shown["q"], strict=True
                )
            ]
            note = layer.note + best_supported(len(shown), len(layer.edges))
            pairs = set(map(frozenset, layer.edges[["taxon_a", "taxon_b"]].to_numpy().tolist()))
            partners = Counter(taxon for pair in pairs for taxon in pair)
            tested = None if layer.tested is None else [numbers[each] for each in layer.tested]
            about = {"name": layer.name, "measure": layer.measure, "directed": layer.directed}
            about |= {"note": note, "total": len(layer.edges), "tested": tested}
            layers.append(about | {"edges": edges, "partners": [partners[each] for each in places]})
        return {"nodes": nodes.to_dict("records"), "layers": layers, "rolesFrom": graph.roles_from}


def _rounded(rows: Frame) -> list[list[float | None]]:
    """To three figures, with None for what is missing."""
    return [
        [None if math.isnan(value) else float(f"{value:.3g}") for value in row]
        for row in rows.to_numpy(float).tolist()
    ]
