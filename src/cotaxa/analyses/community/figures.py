"""Stacked bars, diversity by group and over time, and the ordination."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from cotaxa.analyses import style
from cotaxa.analyses.community.composition import OTHER, grouping, in_stretches
from cotaxa.analyses.community.result import Community
from cotaxa.analyses.community.words import DISTANCES, MEASURES, at_depth
from cotaxa.analyses.style import Drawing, legend_outside, new_figure
from cotaxa.errors import CotaxaError
from cotaxa.tables.table import Table

CLADE_COLOURS = (
    *("#4477AA", "#EE7733", "#228833", "#CCBB44", "#AA3377", "#66CCEE"),
    *("#882255", "#44AA99", "#EE99AA", "#332288", "#997700"),
)
"""From Paul Tol's schemes, ordered so that neighbours differ for the colour-blind too."""
MOST_POINTS = 2_000
"""More are drawn as pixels in a PDF."""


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
    figure, column = new_figure(4.2, 6.2), grouping(result.design)
    axes, places = figure.subplots(), result.ordination.to_numpy()
    places = np.column_stack([places, np.zeros(len(places))])
    options: dict[str, Any] = {"color": style.BLUE}
    if column is not None and column.dtype == "category":
        options = _by_level(column) | {"style": column.array}
        options["markers"] = list(np.resize(list(style.MARKERS), len(column.cat.categories)))
    elif column is not None:
        options = {"hue": column.to_numpy(), "palette": style.SEQUENTIAL}
    points = {"s": _size(len(places), 30), "linewidth": 0, "rasterized": len(places) > MOST_POINTS}
    sns.scatterplot(x=places[:, 0], y=places[:, 1], alpha=0.8, ax=axes, **points, **options)
    labels = [f"Axis {n} ({share:.0%})" for n, share in enumerate([*result.axis_shares, 0], 1)]
    axes.set(xlabel=labels[0], ylabel=labels[1])
    axes.set_aspect("equal")
    if column is not None and axes.get_legend():
        scale = np.sqrt(30 / points["s"])
        legend_outside(
            axes, "right upper", title=style.wrapped(str(column.name), 20), markerscale=scale
        )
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
    panels = figure.subplots(lines, columns, sharey=True, squeeze=False).ravel()
    colours = dict(zip(clades, (*CLADE_COLOURS, style.GREY), strict=False)) | {OTHER: style.GREY}
    parts, x = (list(levels), "visit") if has_visits else ([("", rows)], "level")
    name = design.time if has_visits else column
    for axes, (title, own) in zip(panels, parts, strict=False):
        bars = own[x].unique()
        sns.histplot(
            own.assign(place=pd.factorize(own[x])[0]),
            **{"x": "place", "weights": "mean_share", "hue": "clade", "hue_order": clades[::-1]},
            **{"multiple": "stack", "discrete": True, "shrink": 0.85, "alpha": 1, "linewidth": 0.3},
            palette=colours,
            legend=axes is panels[0],
            ax=axes,
        )
        _label_levels(axes, [each or "All samples" for each in bars], 60 // columns)
        axes.set(title=style.wrapped(title, 18), ylim=(0, 1), ylabel="Mean share")
        axes.set_xlabel("" if name is None else style.shortened(str(name.name), 24))
    for axes in panels[len(parts) :]:
        axes.remove()
    panels[0].yaxis.set_major_formatter(PercentFormatter(1))
    names, rank = [style.wrapped(each, 24, 2) for each in clades[::-1]], rows["rank"].iloc[0]
    legend_outside(panels[0], "right upper", names, title=rank.capitalize())
    return figure, f"The mean share of the largest clades, by {rank}."


def _diversity(result: Community) -> tuple[Figure, str]:
    column, values = grouping(result.design), result.diversity
    if column is None:
        groups = pd.Series("All samples", values.index, dtype="category", name="")
    else:
        groups = in_stretches(column, result.design)
    levels = list(groups.cat.categories)
    figure = new_figure(1.1 + 0.36 * max(len(levels), 3))
    panels = figure.subplots(1, len(MEASURES), sharey=True)
    codes = groups.cat.codes.where(groups.notna()).to_numpy()
    jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(values))
    for axes, (measure, title) in zip(panels, MEASURES.items(), strict=True):
        own, points = values[measure].to_numpy(), {"s": _size(len(values), 12), "linewidth": 0}
        points["rasterized"] = len(values) > MOST_POINTS
        options = {"ax": axes, "legend": False, "alpha": 0.6} | _by_level(groups) | points
        sns.scatterplot(x=own, y=codes + jitter, **options)
        boxes = {"fill": False, "showfliers": False, "color": style.INK, "linewidth": 0.8}
        sns.boxplot(x=own, y=codes, orient="h", native_scale=True, width=0.7, ax=axes, **boxes)
        axes.set(xlabel=title[0].upper() + title[1:], ylim=(len(levels) - 0.5, -0.5))
    panels[0].set_yticks(range(len(levels)), [style.wrapped(each, 22, 2) for each in levels])
    panels[0].set_ylabel(style.shortened(str(groups.name), 24))
    return figure, f"Each sample's diversity {at_depth(result, result.depth)}, with the quartiles."


def _course(result: Community) -> tuple[Figure, str]:
    design, column = result.design, grouping(result.design)
    assert design.time is not None
    stretches = in_stretches(design.time, design)
    middles = design.time.groupby(stretches.array, observed=True).transform("median").to_numpy()
    is_grouped = column is not None and column.dtype == "category"
    options = _by_level(column) if is_grouped else {"color": style.BLUE}
    figure = new_figure(2.9)
    panels = figure.subplots(1, len(MEASURES))
    for axes, (measure, title) in zip(panels, MEASURES.items(), strict=True):
        middle = {"estimator": "median", "errorbar": ("pi", 50), "marker": "o", "markersize": 4}
        own, shows = result.diversity[measure].to_numpy(), axes is panels[0]
        sns.lineplot(
            x=middles, y=own, legend=shows, err_kws={"lw": 0}, ax=axes, **middle, **options
        )
        axes.set(
            xlabel=style.shortened(str(design.time.name), 24), ylabel=title[0].upper() + title[1:]
        )
        if len(stretches.cat.categories) == design.time.nunique() <= 5:
            _label_levels(axes, list(stretches.cat.categories), 24, np.unique(design.time.dropna()))
    if is_grouped and panels[0].get_legend():
        legend_outside(panels[0], "upper center", ncols=4)
    return figure, (
        f"Diversity over time, {at_depth(result, result.depth)}: the samples' median, and a band "
        "between their quartiles."
    )


def _by_level(column: Any) -> dict[str, Any]:
    levels = len(column.cat.categories)
    colours = [each for each in style.PALETTE if each != style.YELLOW]
    return {"hue": column.array, "palette": list(np.resize(colours, levels))}


def _size(points: int, largest: float) -> float:
    return float(np.clip(largest * np.sqrt(60 / points), 2, largest))


def _label_levels(axes: Any, labels: list[str], room: int, places: Any = None) -> None:
    """Labels that would take more than `room` characters side by side are turned."""
    turned = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    is_wide = len(labels) * (max(map(len, labels)) + 1) > room * 0.6
    names = [style.shortened(each, 24) for each in labels]
    places = range(len(labels)) if places is None else places
    axes.set_xticks(places, names, **(turned if is_wide else {}))


_FIGURES = {
    "composition": _composition,
    "ordination": _ordination,
    "diversity": _diversity,
    "course": _course,
}
