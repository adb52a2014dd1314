"""Lagged coefficients, trajectories, and each taxon's persistence."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import seaborn as sns

from cotaxa.analyses.network.result import Network, TimeSeries
from cotaxa.analyses.network.wording import lag_in_words, named_first
from cotaxa.analyses.style import (
    BLUE,
    GREY,
    PALETTE,
    RED,
    Drawing,
    legend_outside,
    new_figure,
    shortened,
    wrapped,
)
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
    axes, places = figure.subplots(), np.arange(len(rows))
    colours = np.where(rows["coefficient"] > 0, RED, BLUE)
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.hlines(places, rows["ci_low"], rows["ci_high"], list(colours))
    axes.scatter(rows["coefficient"], places, 16, list(colours))
    names = [
        "\n\N{RIGHTWARDS ARROW} ".join(table.labels[taxon] for taxon in pair)
        for pair in zip(rows["source"], rows["target"], strict=True)
    ]
    axes.set_yticks(places, names, fontsize=7)
    axes.set(xlabel="Lagged coefficient", ylim=(len(rows) - 0.4, -0.6))
    caption = (
        "Lagged edges, with 95% intervals: the first taxon predicts the second "
        f"{lag_in_words(series)} later, beyond that taxon's own past. An arrow shows the order in "
        "time, not a cause."
    )
    if len(rows) < len(selected):
        caption += f" These are the {len(rows)} best supported of {len(selected):,}."
    return Drawing("network_lagged", figure, caption)


def _trajectories(series: TimeSeries, abundant: pd.Index, table: Table) -> Drawing:
    trend = series.dynamics.set_index("taxon")["trend_share"].reindex(abundant)
    taxa = trend.sort_values(ascending=False, kind="stable").index[: PANELS[0] * PANELS[1]]
    rows = -(-len(taxa) // PANELS[1])
    figure = new_figure(0.7 + 1.45 * rows)
    panels = figure.subplots(rows, PANELS[1], sharex=True, squeeze=False).ravel()
    names = series.trajectories["series"].unique()
    colours = dict(enumerate(sns.color_palette(PALETTE, len(names))))
    for axes, taxon in zip(panels, taxa, strict=False):
        own = series.trajectories[series.trajectories["taxon"] == taxon]
        numbers = pd.Index(names).get_indexer(own["series"])
        sns.lineplot(
            x=own["time"].to_numpy(),
            y=own["mean"].to_numpy(),
            hue=numbers,
            hue_order=list(colours),
            style=numbers,
            style_order=list(colours),
            palette=colours,
            dashes={number: ("", (4, 1.5))[number // len(PALETTE)] for number in colours},
            estimator=None,
            legend="full" if axes is panels[0] and len(names) > 1 else False,
            ax=axes,
        )
        if len(names) <= MOST_BANDS:
            for number, line in own.groupby(numbers):
                band = line["time"], line["low"], line["high"]
                axes.fill_between(*band, color=colours[number], alpha=0.18, linewidth=0)
        axes.set_title(wrapped(table.labels[taxon], 30), fontsize=7.5)
        axes.set_ylim(bottom=0)
        axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
        axes.tick_params(labelsize=7)
    for axes in panels[len(taxa) :]:
        axes.set_visible(False)
    unit = f" ({series.unit}s)" * (series.unit not in series.column.lower())
    figure.supxlabel(shortened(series.column) + unit, fontsize=9)
    figure.supylabel("Relative abundance", fontsize=9)
    if len(names) > 1:
        labels = [wrapped(str(name), 24) for name in names]
        legend_outside(panels[0], "upper center", labels, ncols=4)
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
    panels = figure.subplots(1, rows.shape[1], sharey=True, squeeze=False)[0]
    places = np.arange(len(rows))
    for axes, (name, values) in zip(panels, rows.items(), strict=True):
        sns.barplot(
            x=values.to_numpy(),
            y=places,
            orient="y",
            color=BLUE,
            saturation=1,
            errorbar=None,
            ax=axes,
        )
        axes.set(xlim=(0, 1), xticks=[0, 0.5, 1], ylim=(len(rows) - 0.4, -0.6))
        axes.set_title(titles[str(name)], fontsize=8.5)
    panels[0].set_yticks(places, list(table.labels[rows.index]), fontsize=7)
    caption = f"How the {len(rows)} most abundant taxa vary. network/dynamics.tsv has every taxon."
    return Drawing("network_dynamics", figure, caption)
