"""The networks of one result that are shown on one layout."""

import pandas as pd

from cotaxa.analyses.network.result import Network
from cotaxa.analyses.section import Layer
from cotaxa.study.times import duration

_COLUMNS = ["taxon_a", "taxon_b", "value", "ci_low", "ci_high", "q"]
_NAMES = {"source": "taxon_a", "target": "taxon_b"}
_NAMES |= dict.fromkeys(["partial_correlation", "coefficient"], "value")


def every_layer(found: Network) -> list[Layer]:
    return [*time_layers(found), whole_layer(found), *group_layers(found)]


def whole_layer(found: Network) -> Layer:
    note = (
        "A line joins two taxa that go together, or oppose each other, beyond what others explain."
    )
    return Layer("All samples", _selected(found.edges), note)


def group_layers(found: Network) -> list[Layer]:
    return [
        Layer(
            f"Group {name}",
            _selected(own.edges),
            f"From this group's {own.samples:,} samples alone. A line that another group lacks is "
            "not a difference unless the test of differences says so.",
        )
        for name, own in found.groups.items()
    ]


def time_layers(found: Network) -> list[Layer]:
    if (series := found.time) is None or not series.networks:
        return []
    notes = {
        "within": "A line joins two taxa that change together from visit to visit.",
        "between": "A line joins two taxa whose lasting levels go together across subjects.",
    }
    layers = [
        Layer(
            f"{name.capitalize()} {'subjects' if series.subjects > 1 else 'the series'}",
            _selected(own.edges),
            notes[name],
        )
        for name, own in series.networks.items()
    ]
    if "lagged" not in series.skipped:
        lag = duration(series.lag, series.unit, series.column)
        note = f"An arrow says that one taxon predicts another {lag} later. It shows no cause."
        layers.append(Layer("Lagged", _selected(series.lagged), note, "coefficient", directed=True))
    return layers


def _selected(edges: pd.DataFrame) -> pd.DataFrame:
    return edges[edges["selected"]].rename(columns=_NAMES)[_COLUMNS]
