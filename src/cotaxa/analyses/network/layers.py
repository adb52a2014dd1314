"""The networks of one result that are shown on one layout."""

import pandas as pd

from cotaxa.analyses.network.result import Network
from cotaxa.analyses.network.wording import lag_in_words, whose
from cotaxa.analyses.section import Layer

_COLUMNS = ["taxon_a", "taxon_b", "value", "ci_low", "ci_high", "q"]
_NAMES = {"source": "taxon_a", "target": "taxon_b"}
_NAMES |= dict.fromkeys(["partial_correlation", "coefficient"], "value")


def every_layer(found: Network) -> list[Layer]:
    return [whole_layer(found), *time_layers(found), *group_layers(found)]


def whole_layer(found: Network) -> Layer:
    note = "A line joins two taxa that are associated beyond what the others explain."
    return Layer("All samples", _selected(found.edges), note, tested=list(found.taxa))


def group_layers(found: Network) -> list[Layer]:
    return [
        Layer(
            f"Group {name}",
            _selected(own.edges),
            f"From this group's {own.samples:,} samples alone. A line that another group lacks is "
            "not a difference unless the test of differences says so.",
            tested=list(own.taxa),
        )
        for name, own in found.groups.items()
    ]


def time_layers(found: Network) -> list[Layer]:
    if (series := found.time) is None or not series.networks:
        return []
    notes = {
        "within": "A line joins two taxa whose changes from visit to visit are associated.",
        "between": "A line joins two taxa whose lasting levels are associated across subjects.",
    }
    layers = [
        Layer(
            f"{name.capitalize()} {whose(series)}",
            _selected(own.edges),
            notes[name],
            tested=list(own.taxa),
        )
        for name, own in series.networks.items()
    ]
    if "lagged" not in series.skipped:
        lag = lag_in_words(series)
        note = f"An arrow says that one taxon predicts another {lag} later. It shows no cause."
        edges, tested = _selected(series.lagged), list(found.taxa)
        layers.append(Layer("Lagged", edges, note, "coefficient", directed=True, tested=tested))
    return layers


def _selected(edges: pd.DataFrame) -> pd.DataFrame:
    return edges[edges["selected"]].rename(columns=_NAMES)[_COLUMNS]
