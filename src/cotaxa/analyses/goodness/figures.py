"""Figures of the `tests` stage: the ranking, where the best model fails, and Q-Q plots."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.ticker import MaxNLocator

from cotaxa.analyses.charts import intervals, name_rows, write_cells
from cotaxa.analyses.goodness.misfit import Envelope
from cotaxa.analyses.goodness.result import CompositionResult, ModelComparison
from cotaxa.analyses.monte_carlo import LEVEL
from cotaxa.analyses.style import (
    BLACK,
    BLUE,
    GREY,
    RED,
    SKY,
    Drawing,
    heat_map,
    new_figure,
    wrapped,
)
from cotaxa.analyses.wording import sentence
from cotaxa.tables.table import Table

MOST_COMPOSITIONS = 4
QQ_TAXA = 6
NAMED_POINTS = 3
NUMBER_STYLE: dict[str, Any] = {
    "fontweight": "bold",
    "ha": "center",
    "va": "center",
    "arrowprops": {"arrowstyle": "-", "color": BLACK, "linewidth": 0.5, "shrinkA": 0},
}


def draw(result: ModelComparison, table: Table) -> Iterator[Drawing]:
    shown = [each for each in result.compositions if each.best in each.tests][:MOST_COMPOSITIONS]
    if shown:
        yield _ranking(shown, result.titles)
        yield _misfit(shown[0], result.titles)
    for compared in shown:
        yield _quantiles(compared, result.titles)


def _ranking(compositions: list[CompositionResult], titles: dict[str, str]) -> Drawing:
    figure = new_figure(len(compositions) * (0.9 + 0.2 * len(titles)))
    rows = figure.subplots(len(compositions), 2, squeeze=False, width_ratios=[1, 1.6])
    for compared, (left, right) in zip(compositions, rows, strict=True):
        ranked = compared.comparison.dropna(subset="rank")
        gaps = ranked[["gap_to_best"]].to_numpy() + np.outer(ranked["gap_se"], [0, -2, 2])
        intervals(left, gaps, BLUE, fills=np.where(ranked["tied_with_best"], BLUE, "white"))
        name_rows(left, (titles[family] for family in ranked["family"]))
        left.set(ylim=(len(ranked) - 0.5, -0.5), xlabel="Held-out score, less the best")
        left.set_title(sentence(compared.title), loc="left", fontweight="bold")
        _aspects(right, compared, list(ranked["family"]))
    return Drawing(
        "family_ranking",
        figure,
        "Left: how much worse each family predicts held-out samples than the first, with two "
        "standard errors. Filled points tie with it. Right: misfit in six aspects, starred where "
        "beyond chance. A flexible family is held to a tighter standard, so misfits do not rank.",
    )


def _aspects(axes: Axes, compared: CompositionResult, families: list[str]) -> None:
    z, p = (
        pd.DataFrame({name: test.aspects[column] for name, test in compared.tests.items()})
        .reindex(index=compared.tests[compared.best].aspects.index, columns=families)
        .T
        for column in ("z", "p_adjusted")
    )
    z = z.clip(lower=0)
    heat_map(axes, z, "Oranges", PowerNorm(0.7, 0, 30), "white")
    texts = z.map("{:.0f}".format) + np.where(p <= LEVEL, "*", "")
    write_cells(axes, texts.where(z.notna(), ""), z > 15)
    axes.set_xticks(range(z.shape[1]), z.columns)
    axes.set(xlabel="Misfit, in standard deviations", yticks=[], frame_on=False)
    axes.tick_params(length=0, labelsize=7, labelrotation=0)


def _misfit(compared: CompositionResult, titles: dict[str, str]) -> Drawing:
    test = compared.tests[compared.best]
    figure = new_figure(3.9)
    panels = {"zeros": "Share of samples without the taxon", "pairs": "Rank correlation of a pair"}
    for axes, (aspect, title) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        rows = test.misfit[test.misfit["aspect"] == aspect]
        wrong = rows.index.isin(test.faults.index)
        axes.axline((0, 0), slope=1, color=BLACK, linewidth=0.8)
        x, y, many = rows["expected"], rows["observed"], len(rows) > 200
        axes.plot(x[~wrong], y[~wrong], "o", ms=2.5 if many else 4, c=GREY, mew=0, rasterized=many)
        axes.plot(x[wrong], y[wrong], "^", ms=5, c=RED, mew=0, rasterized=many)
        axes.set(title=title, ylabel="In the data")
        key = _name_worst(axes, rows[wrong].head(NAMED_POINTS), compared)
        axes.set_xlabel("Expected by the model")
        axes.annotate(key, (0, 0), (0, -32), "axes fraction", "offset points", va="top", size=6.5)
    return Drawing(
        "best_model_misfit",
        figure,
        f"What the {titles[compared.best]}, the best family for {compared.title}, expects against "
        "what the data show. Any triangles are further from the line than chance allows, given how "
        "many were looked at, and the worst of them are numbered.",
    )


def _name_worst(axes: Axes, rows: pd.DataFrame, compared: CompositionResult) -> str:
    """Number the points, and return the key."""
    key = []
    for number, row in enumerate(rows.itertuples(), 1):
        point = row.expected, row.observed
        aside = 16 * np.cos(2.1 * number), 16 * np.sin(2.1 * number)  # the worst often lie together
        axes.annotate(str(number), point, aside, textcoords="offset points", **NUMBER_STYLE)
        names = [compared.displays[each] for each in row[2:4] if pd.notna(each)]
        key.append(f"{number}  {wrapped(' and '.join(names), 62)}")
    return "\n".join(key)


def _quantiles(compared: CompositionResult, titles: dict[str, str]) -> Drawing:
    test, taxa = compared.tests[compared.best], list(compared.taxa)
    single = test.misfit[test.misfit["aspect"].isin(["zeros", "margins"])]
    worst = single["taxon_a"].drop_duplicates().head(QQ_TAXA)
    panels = {-2: "Richness (taxa)", -1: "Shannon diversity"}
    panels |= {taxa.index(taxon): wrapped(compared.displays[taxon], 26, 2) for taxon in worst}
    lines = -(-len(panels) // 4)
    height = 0.4 + 1.85 * lines
    figure = new_figure(height)
    figure.set_layout_engine(None)  # fixed margins, in a third of the time
    figure.subplots_adjust(0.08, 0.5 / height, 0.99, 1 - 0.36 / height, wspace=0.28, hspace=0.48)
    for place, (row, title) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(lines, 4, place)
        _qq(axes, test.envelope, row)
        axes.set_title(title, size=7.5)
    figure.supxlabel(f"Quantiles expected by the {titles[compared.best]}", size=9)
    figure.supylabel("Quantiles in the data", x=0.005, size=9)
    return Drawing(
        f"quantiles_{compared.name}",
        figure,
        f"Q-Q plots of the best family for {compared.title}: richness, diversity, and the taxa "
        "that it fits worst, in percent on a square-root scale. At each point, 95% of tables "
        "simulated from the model lie within the band. Triangles lie outside it.",
    )


def _qq(axes: Axes, envelope: Envelope, row: int) -> None:
    observed, expected, low, high = (
        values[row] if row < 0 else np.sqrt(values[row])
        for values in (envelope.observed, envelope.expected, envelope.low, envelope.high)
    )
    axes.fill_between(expected, low, high, color=SKY, alpha=0.4, linewidth=0.8)
    axes.plot(expected, expected, color=BLUE, linewidth=0.8)
    outside = (observed < low) | (observed > high)
    axes.plot(expected[~outside], observed[~outside], "o", color=BLACK, markersize=1.8)
    axes.plot(expected[outside], observed[outside], "^", color=RED, markersize=2.6)
    axes.tick_params(labelsize=7, length=3)
    for axis, top in ((axes.xaxis, expected.max()), (axes.yaxis, max(high.max(), observed.max()))):
        if row < 0:
            axis.set_major_locator(MaxNLocator(4, integer=row == -2, min_n_ticks=1))
        else:
            # Evenly spaced on the square-root scale, then rounded to one digit.
            percents = sorted({float(f"{100 * (top * at) ** 2:.1g}") for at in (0, 0.3, 0.6, 0.88)})
            axis.set_ticks(np.sqrt(percents) / 10, [f"{each:g}" for each in percents])
