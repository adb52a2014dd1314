"""Lagged coefficients, trajectories, and each taxon's persistence."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from cotaxa.analyses.charts import group_legend, intervals, look, name_rows, panels
from cotaxa.analyses.network.result import Network, TimeSeries
from cotaxa.analyses.network.wording import lag_in_words, named_first
from cotaxa.analyses.style import BLUE, RED, Drawing, new_figure, shortened, wrapped
from cotaxa.analyses.wording import best_supported, percent
from cotaxa.tables.table import Table

MOST_LAGGED = 20
MOST_TAXA = 30
PANELS = (4, 3)
MOST_BANDS = 3


def draw(found: Network, table: Table) -> Iterator[Drawing]:
    if (series := found.time) is None:
        return
    if series.lagged["selected"].any():
        yield _lagged(series, table)
    abundance = series.trajectories.groupby("taxon")["mean"].mean()
    abundant = abundance.nlargest(MOST_TAXA).index
    if series.trajectories["time"].nunique() > 1:
        yield _trajectories(series, abundant, table)
    if len(series.dynamics):
        yield _dynamics(series, abundant, table)


def _lagged(series: TimeSeries, table: Table) -> Drawing:
    selected = series.lagged[series.lagged["selected"]]
    rows = named_first(selected).head(MOST_LAGGED)
    figure = new_figure(0.9 + 0.3 * len(rows))
    axes, colours = figure.subplots(), np.where(rows["coefficient"] > 0, RED, BLUE)
    intervals(axes, rows[["coefficient", "ci_low", "ci_high"]], colours)
    pairs = (table.labels[pair] for pair in rows[["source", "target"]].to_numpy())
    name_rows(axes, map("\n\N{RIGHTWARDS ARROW} ".join, pairs), fontsize=7)
    axes.set_xlabel("Lagged coefficient")
    caption = (
        "Lagged edges, with 95% intervals: the first taxon predicts the second "
        f"{lag_in_words(series)} later, beyond that taxon's own past. An arrow shows the order in "
        "time, not a cause."
    )
    return Drawing("network_lagged", figure, caption + best_supported(len(rows), len(selected)))


def _trajectories(series: TimeSeries, abundant: pd.Index, table: Table) -> Drawing:
    trend = series.dynamics.set_index("taxon")["trend_share"].reindex(abundant)
    taxa = trend.sort_values(ascending=False, kind="stable").index[: PANELS[0] * PANELS[1]]
    figure = new_figure(0.7 + 1.45 * -(-len(taxa) // PANELS[1]))
    names = pd.Index(series.trajectories["series"].unique())
    for axes, taxon in zip(panels(figure, len(taxa), PANELS[1], sharex=True), taxa, strict=True):
        own = series.trajectories[series.trajectories["taxon"] == taxon]
        for number, name in enumerate(names):
            line, looks = own[own["series"] == name].sort_values("time"), look(number)
            axes.plot(line["time"], line["mean"], markevery=slice(-1, None), markersize=3, **looks)
            if len(names) <= MOST_BANDS:
                band = line["time"], line["low"], line["high"]
                axes.fill_between(*band, color=looks["color"], alpha=0.18, linewidth=0)
        axes.set_title(wrapped(table.labels[taxon], 30), fontsize=7.5)
        axes.set_ylim(bottom=0)
        axes.yaxis.set_major_formatter(lambda share, _: percent(share))
        axes.tick_params(labelsize=7)
    unit = f" ({series.unit}s)" * (series.unit not in series.column.lower())
    figure.supxlabel(shortened(series.column) + unit, fontsize=9)
    figure.supylabel("Relative abundance", fontsize=9)
    if len(names) > 1:
        group_legend(figure, names)
    caption = (
        f"Trajectories of the {len(taxa)} taxa that change most with time, among the "
        f"{len(abundant)} most abundant. A line is the mean of the samples"
        f"{', and a band holds their middle half' * (len(names) <= MOST_BANDS)}. Dates count "
        "from the earliest. network/trajectories.tsv has every taxon."
    )
    return Drawing("network_trajectories", figure, caption)


def _dynamics(series: TimeSeries, abundant: pd.Index, table: Table) -> Drawing:
    titles = {
        "persistence": f"Persistence over\n{lag_in_words(series)}",
        "between_share": "Share of variance\nbetween subjects",
        "trend_share": "Share of variance\nin the shared trend",
    }
    rows = series.dynamics.set_index("taxon").loc[abundant, list(titles)].dropna(axis=1, how="all")
    rows = rows.sort_values(rows.columns[0], ascending=False)
    figure = new_figure(1 + 0.16 * len(rows))
    grid = panels(figure, rows.shape[1], len(titles), sharey=True)
    for axes, (name, values) in zip(grid, rows.items(), strict=True):
        axes.barh(np.arange(len(rows)), values, color=BLUE)
        axes.set(xlim=(0, 1), xticks=[0, 0.5, 1])
        axes.set_title(titles[str(name)], fontsize=8.5)
    name_rows(grid[0], table.labels[rows.index], fontsize=7)
    caption = f"How the {len(rows)} most abundant taxa vary. network/dynamics.tsv has every taxon."
    return Drawing("network_dynamics", figure, caption)
