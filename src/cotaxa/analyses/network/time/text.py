"""What the report says of the networks in time, under a question of their own."""

from cotaxa.analyses.network.result import Network, TimeSeries
from cotaxa.analyses.network.wording import associations, lag_in_words, listing, prose_of, whose
from cotaxa.analyses.prose import Prose
from cotaxa.analyses.section import OVER_TIME, Part
from cotaxa.study.times import duration
from cotaxa.tables.table import Table

COURSES = "Each taxon over time"


def parts(found: Network, table: Table) -> list[Part]:
    if (series := found.time) is None:
        return []
    prose, figures = _prose(found, series, table), ["network_trajectories", "network_dynamics"]
    if not series.networks:
        return [Part(COURSES, prose("skipped"), figures=figures, question=OVER_TIME)]
    levels = [
        associations(f"Associations {name} {whose(series)}", own.edges, f"{name}.tsv", table)
        for name, own in series.networks.items()
    ]
    lagged = associations("Lagged edges", series.lagged, "lagged.tsv", table)
    dynamics = series.dynamics.dropna(axis="columns", how="all")
    return [
        Part(
            "Associations in time",
            prose("finding"),
            prose.paragraphs("levels"),
            ["network_time"],
            levels,
            question=OVER_TIME,
        ),
        Part(
            "From one visit to the next",
            prose("predictions"),
            prose.paragraphs("lagged", duration(series.gaps[1], series.unit, series.column)),
            ["network_lagged"],
            [lagged],
            folded=True,
            question=OVER_TIME,
        ),
        Part(
            COURSES,
            paragraphs=prose.paragraphs("dynamics"),
            figures=figures,
            listings=[listing("How each taxon varies in time", dynamics, "dynamics.tsv", table)],
            folded=True,
            question=OVER_TIME,
        ),
    ]


def alerts(found: Network, table: Table) -> list[str]:
    if (series := found.time) is None:
        return []
    return _prose(found, series, table).paragraphs("alert")


def methods(found: Network, table: Table) -> str:
    if (series := found.time) is None or not series.networks:
        return ""
    return _prose(found, series, table)("methods")


def _prose(found: Network, series: TimeSeries, table: Table) -> Prose:
    lag = lag_in_words(series) if series.networks else ""
    return prose_of(__file__, found, table, time=series, lag=lag, whose=whose(series))
