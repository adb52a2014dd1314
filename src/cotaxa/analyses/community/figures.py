"""Stacked bars, diversity by group and over time, and the ordination."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from cotaxa.analyses import style
from cotaxa.analyses.charts import (
    dots,
    group_legend,
    look,
    name_columns,
    name_rows,
    ordination,
    panels,
    stacked,
)
from cotaxa.analyses.community.composition import OTHER, grouping, in_stretches
from cotaxa.analyses.community.result import Community
from cotaxa.analyses.community.words import DISTANCES, MEASURES, at_depth
from cotaxa.analyses.style import Drawing, new_figure
from cotaxa.analyses.wording import sentence
from cotaxa.errors import CotaxaError
from cotaxa.tables.table import Table

CLADE_COLOURS = (
    *("#4477AA", "#EE7733", "#228833", "#CCBB44", "#AA3377", "#66CCEE"),
    *("#882255", "#44AA99", "#EE99AA", "#332288", "#997700"),
)
"""From Paul Tol's schemes, ordered so that neighbours differ for the colour-blind too."""


def draw(result: Community, table: Table | None = None) -> Iterator[Drawing]:
    for kind, figure in _FIGURES.items():
        if kind != "course" or result.design.time is not None:
            yield Drawing(f"community_{kind}", *figure(result))


def plot(result: Community, kind: str) -> Figure:
    if kind not in _FIGURES or (kind == "course" and result.design.time is None):
        raise CotaxaError(
            "Choose 'ordination', 'composition', 'diversity' or, with a time, 'course'."
        )
    with style.house_style():
        return _FIGURES[kind](result)[0]


def _ordination(result: Community) -> tuple[Figure, str]:
    places = np.pad(result.ordination.to_numpy(), ((0, 0), (0, 1)))
    figure = ordination(places, [*result.axis_shares, 0], grouping(result.design))
    return figure, (
        f"Principal coordinates of the {DISTANCES[result.settings.distance]} distances, "
        f"{at_depth(result, result.distance_depth)}. Near samples are alike."
    )


def _composition(result: Community) -> tuple[Figure, str]:
    rows, design, column = result.composition, result.design, grouping(result.design)
    clades, levels = list(rows["clade"].unique()), rows.groupby("level", sort=False)
    has_visits = bool(rows["visit"].any())
    columns = min(levels.ngroups, 4) if has_visits else 1
    lines = -(-levels.ngroups // columns) if has_visits else 1
    figure = new_figure(1.6 + 2.2 * lines, style.PAGE_WIDTH if len(rows) > 4 * len(clades) else 5)
    colours = dict(zip(clades, (*CLADE_COLOURS, style.GREY), strict=False)) | {OTHER: style.GREY}
    parts, x = (list(levels), "visit") if has_visits else ([("", rows)], "level")
    name = design.time if has_visits else column
    for axes, (title, own) in zip(panels(figure, len(parts), 4, sharey=True), parts, strict=True):
        shares = own.pivot(index=x, columns="clade", values="mean_share").loc[own[x].unique()]
        bars = stacked(axes.bar, shares[clades], map(colours.__getitem__, clades))
        name_columns(axes, (each or "All samples" for each in shares.index), 36 // columns)
        axes.set(title=style.wrapped(title, 18), ylim=(0, 1))
        axes.set_xlabel("" if name is None else style.shortened(str(name.name), 24))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    for axes in figure.axes[::4]:
        axes.set_ylabel("Mean share")
    names, rank = [style.wrapped(each, 24, 2) for each in clades], rows["rank"].iloc[0]
    figure.legend(bars, names, loc="outside right upper", reverse=True, title=rank.capitalize())
    return figure, f"The mean share of the largest clades, by {rank}."


def _diversity(result: Community) -> tuple[Figure, str]:
    column, values = grouping(result.design), result.diversity
    if column is None:
        groups = pd.Series("All samples", values.index, dtype="category", name="")
    else:
        groups = in_stretches(column, result.design)
    levels = list(groups.cat.categories)
    figure = new_figure(1.1 + 0.36 * max(len(levels), 3))
    grid = figure.subplots(1, len(MEASURES), sharey=True)
    codes = groups.cat.codes.where(groups.notna()).to_numpy()
    jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(values))
    for axes, (measure, title) in zip(grid, MEASURES.items(), strict=True):
        dots(axes, own := values[measure].to_numpy(), codes + jitter, groups)
        boxes = {"fill": False, "showfliers": False, "color": style.INK, "linewidth": 0.8}
        sns.boxplot(x=own, y=codes, orient="h", native_scale=True, width=0.7, ax=axes, **boxes)
        axes.set_xlabel(sentence(title))
    name_rows(grid[0], (style.wrapped(each, 22, 2) for each in levels))
    grid[0].set_ylabel(style.shortened(str(groups.name), 24))
    return figure, f"Each sample's diversity {at_depth(result, result.depth)}, with the quartiles."


def _course(result: Community) -> tuple[Figure, str]:
    design, column = result.design, grouping(result.design)
    assert design.time is not None
    stretches = in_stretches(design.time, design)
    middles = design.time.groupby(stretches.array, observed=True).transform("median").to_numpy()
    figure = new_figure(2.9)
    options: dict[str, Any] = {"estimator": "median", "errorbar": ("pi", 50), "err_kws": {"lw": 0}}
    if column is not None and column.dtype == "category":
        colours = [look(number)["color"] for number in range(len(column.cat.categories))]
        options |= {"hue": column.array, "palette": colours}
        group_legend(figure, column.cat.categories, marker="o")
    for axes, (measure, title) in zip(figure.subplots(1, 3), MEASURES.items(), strict=True):
        own = result.diversity[measure].to_numpy()
        sns.lineplot(x=middles, y=own, legend=False, marker="o", markersize=4, ax=axes, **options)
        axes.set_xlabel(style.shortened(str(design.time.name), 24))
        axes.set_ylabel(sentence(title))
        if len(stretches.cat.categories) == design.time.nunique() <= 5:
            name_columns(axes, stretches.cat.categories, 15, np.unique(design.time.dropna()))
    return figure, (
        f"Diversity over time, {at_depth(result, result.depth)}: the samples' median, and a band "
        "between their quartiles."
    )


_FIGURES = {
    "composition": _composition,
    "ordination": _ordination,
    "diversity": _diversity,
    "course": _course,
}
