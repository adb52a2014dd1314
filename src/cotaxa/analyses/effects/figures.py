"""The leading taxa's samples and courses, and the best-supported changes."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, NullLocator

from cotaxa.analyses.charts import (
    MOST_POINTS,
    are_turned,
    dots,
    group_legend,
    intervals,
    look,
    name_columns,
    name_rows,
    panels,
)
from cotaxa.analyses.effects.leading import best_rows, comparisons, leading_taxa, over_time
from cotaxa.analyses.effects.result import Effects
from cotaxa.analyses.effects.stage import EffectsResult
from cotaxa.analyses.lettering import wrapped
from cotaxa.analyses.style import (
    BLUE,
    GREY,
    INK,
    PAGE_WIDTH,
    RED,
    Drawing,
    house_style,
    new_figure,
)
from cotaxa.errors import CotaxaError, nearest_names
from cotaxa.study.variables import MOST_VISITS
from cotaxa.tables.table import Table

MOST_TERMS = 4
MOST_ROWS = 40
MOST_PANELS = 6

Maker: TypeAlias = Callable[[float], Figure]
"""Makes a figure of some height."""


def draw(result: EffectsResult, table: Table) -> Iterator[Drawing]:
    found = result.effects
    if found is None:
        return

    def chosen(rows: pd.DataFrame) -> tuple[pd.Index, str]:
        which = "leading taxa" if rows["changes"].any() else "nearest misses"
        return leading_taxa(found, rows, MOST_PANELS), which

    design = found.dataset.design
    shares = "Shares are on a log scale, with zeros at its foot."
    if design.time is not None and design.time.nunique() > 1:
        taxa, which = chosen(over_time(found))
        caption = f"The {which} over time. Points are samples, and lines join mean shares. {shares}"
        yield Drawing("effects_course", _course(found, taxa, new_figure), caption)
    if design.time is None or str(design.time.name) not in found.question.split(":"):
        taxa, which = chosen(comparisons(found))
        paired = "Lines join one subject's samples. " * _is_paired(found, _shown_columns(found)[0])
        bars = "Bars are mean shares. " * (_shown_columns(found)[0].dtype == "category")
        caption = f"Each sample of the {which}. {paired}{bars}{shares}"
        yield Drawing("effects_samples", _samples(found, taxa, new_figure), caption)
    yield Drawing(
        "effects",
        _forest(found, new_figure),
        f"The best-supported changes, relative to {found.relative_to}, with 95% intervals. Orange "
        "(higher) and blue (lower) pass the false discovery rate, and grey does not. A triangle "
        "marks a bound: the change may be any amount larger.",
    )


def plot(found: Effects, kind: str | None, taxa: Sequence[Hashable] | None) -> Figure:
    """`Effects.plot`. The figure is pyplot's, so that a notebook shows it."""
    from matplotlib import pyplot

    def make(height: float) -> Figure:
        return pyplot.figure(figsize=(PAGE_WIDTH, height), layout="constrained")

    kinds = ["course"] * (found.dataset.design.time is not None) + ["samples", "forest"]
    if (kind := kind or kinds[0]) not in kinds:
        raise CotaxaError(f"This design has no {kind!r} plot. Choose among {', '.join(kinds)}.")
    ids = dict(zip(found.labels, found.labels.index, strict=True)) | {
        i: i for i in found.labels.index
    }
    taxa = [taxa] if isinstance(taxa, str) else taxa
    for name in (name for name in ([] if taxa is None else taxa) if name not in ids):
        raise CotaxaError(f"There is no taxon {name!r}. Did you mean {nearest_names(name, ids)}?")
    leading = leading_taxa(
        found, (over_time if kind == "course" else comparisons)(found), MOST_PANELS
    )
    shown = leading if taxa is None else pd.Index([ids[t] for t in taxa])
    with house_style():
        if kind == "forest":
            return _forest(found, make)
        return (_course if kind == "course" else _samples)(found, shown, make)


def _shown_columns(found: Effects) -> tuple[pd.Series, pd.Series | None]:
    """The column along the axis, and the categories that it is crossed with, if any."""
    terms = comparisons(found)
    term = terms["part_of"].iloc[int(np.argmax(terms["changes"] > 0))]
    columns = found.dataset.design.columns.rename(columns=str)
    names = [term] if term in columns else [name for name in term.split(":") if name in columns]
    first, *others = sorted((columns[n] for n in names), key=lambda each: each.dtype == "category")
    return first, next((each for each in others if each.dtype == "category"), None)


def _is_paired(found: Effects, column: pd.Series) -> bool:
    """Whether most subjects have samples in several of a column's levels."""
    levels = column.groupby(found.dataset.design.subjects).nunique()
    return bool(column.dtype == "category" and (levels > 1).mean() > 0.5)


def _samples(found: Effects, taxa: pd.Index, make: Maker) -> Figure:
    (column, groups), subjects = _shown_columns(found), found.dataset.design.subjects
    if column.dtype != "category":
        figure, grid = _panels(found, taxa, make, False)
        for axes, shares in grid:
            dots(axes, column, shares, groups)
        return _finished(figure, str(column.name), groups)
    names = list(column.cat.categories)
    room = 99 // (columns := min(len(taxa), 3 if len(names) <= 8 else 2))
    figure, grid = _panels(found, taxa, make, are_turned(names, room), columns)
    places = column.cat.codes.to_numpy(np.float64)
    if groups is not None:
        places = places + ((groups.cat.codes.to_numpy() + 0.5) / groups.nunique() - 0.5) * 0.8
    width = 0.3 / (1 if groups is None else groups.nunique())
    jitter = np.random.default_rng(0).uniform(-0.6, 0.6, len(places)) * width
    for axes, shares in grid:
        if _is_paired(found, column):
            _join(axes, subjects, places, shares)
        dots(axes, places + jitter, shares, column if groups is None else groups)
        means = shares.groupby(places).mean()
        axes.hlines(means, means.index - width, means.index + width, INK, linewidth=1.5, zorder=3)
        name_columns(axes, names, room)
        axes.set_xlim(-0.5, len(names) - 0.5)
    return _finished(figure, str(column.name), groups)


def _course(found: Effects, taxa: pd.Index, make: Maker) -> Figure:
    design = found.dataset.design
    assert design.time is not None
    columns, time = design.columns.drop(columns=list(design.found), errors="ignore"), design.time
    groups = next((column for _, column in columns.select_dtypes("category").items()), None)
    visits, has_visits = np.unique(time), time.nunique() <= MOST_VISITS
    bins = time if has_visits else pd.qcut(time, 8, labels=False, duplicates="drop")
    figure, grid = _panels(found, taxa, make, False)
    step = 0 if groups is None or not has_visits else np.diff(visits).min() / 3 / groups.nunique()
    aside = 0 if groups is None else (groups.cat.codes - (groups.nunique() - 1) / 2) * step
    middles = time.groupby(bins).transform("mean") + aside
    codes = pd.Series(0, time.index) if groups is None else groups.cat.codes
    for axes, shares in grid:
        if has_visits and design.subject is not None:
            _join(axes, design.subjects, (time + aside).to_numpy(), shares)
        dots(axes, time + aside, shares, groups, 3)
        for code in range(codes.max() + 1):
            means = shares[codes == code].groupby(middles).mean()
            axes.plot(means, color=look(code)["color"], linewidth=1.8, zorder=3)
        if len(visits) <= MOST_VISITS / 2:
            axes.set_xticks(visits, [wrapped(design.visits.get(t, f"{t:g}"), 10) for t in visits])
    return _finished(figure, str(time.name), groups)


def _join(axes: Axes, subjects: Any, places: Any, shares: pd.Series) -> None:
    """A line through each subject's mean share at each of its places."""
    means = shares.groupby([subjects, places]).mean().reset_index().to_numpy(np.float64)
    lines = np.split(means[:, 1:], np.flatnonzero(np.diff(means[:, 0])) + 1)
    thin: Any = {"colors": GREY, "linewidths": 0.3, "alpha": 0.7, "zorder": 0}
    axes.add_collection(LineCollection(lines, rasterized=len(means) > MOST_POINTS, **thin))


def _panels(
    found: Effects, taxa: pd.Index, make: Maker, has_long_ticks: bool, columns: int = 3
) -> tuple[Figure, list[tuple[Axes, pd.Series]]]:
    """A panel for each taxon, whose scale is linear below its least share and a log above."""
    columns = min(len(taxa), columns)
    figure = make(0.6 + -(-len(taxa) // columns) * 2 + 0.9 * has_long_ticks)
    every = (100 * found.shares[taxon] for taxon in taxa)
    grid = list(zip(panels(figure, len(taxa), columns, sharex=has_long_ticks), every, strict=True))
    for taxon, (axes, shares) in zip(taxa, grid, strict=True):
        seen = shares[shares > 0] if shares.any() else pd.Series([1.0])
        foot, top = 10 ** np.floor(np.log10(seen.min())), seen.max() * 1.5
        axes.set_yscale("symlog", linthresh=foot, linscale=0.5)
        axes.set_ylim(foot if shares.all() else -0.4 * foot, max(top, 10 * foot))
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axes.yaxis.set_minor_locator(NullLocator())
        axes.set_title(wrapped(found.labels[taxon], 90 // columns, 2), fontsize=8.5)
    return figure, grid


def _finished(figure: Figure, along: str, groups: pd.Series | None) -> Figure:
    figure.supxlabel(along, fontsize=9)
    figure.supylabel("Share of the sample (%)", fontsize=9)
    if groups is not None:
        group_legend(figure, groups.cat.categories, str(groups.name), marker="o")
    return figure


def _forest(found: Effects, make: Maker) -> Figure:
    """The question, then each term with changes in turn, then their further comparisons."""
    every = comparisons(found).reset_index(drop=True)
    every = every[(every["changes"] > 0) | (every.index == 0)]
    turn = every.groupby(["part_of", "within"]).cumcount() + (every["within"] != "") / 2
    terms, parts = every.loc[turn.sort_values(kind="stable").index[:MOST_TERMS]].sort_index(), []
    for term, changes in zip(terms["term"], terms["changes"], strict=True):
        most = np.clip(changes, MOST_PANELS, MOST_ROWS // max(len(terms), 2))
        parts.append(best_rows(found, pd.Series([term]))[:most])
    heights = [len(rows) + 1 for rows in parts]
    figure = make(0.25 + 0.17 * sum(heights) + 0.65 * len(parts))
    grid = figure.subplots(len(parts), squeeze=False, height_ratios=heights)[:, 0]
    longest = max(len(label) for rows in parts for label in rows["label"])
    for axes, rows, meaning in zip(grid, parts, terms["meaning"], strict=True):
        _intervals(axes, rows)
        axes.set_xlabel(
            wrapped(f"log2 fold change {meaning}", max(40, 92 - longest), 4), fontsize=8.5
        )
    colours = {"Higher": RED, "Lower": BLUE, "Not shown to change": GREY}
    keys = [Line2D([], [], marker="o", color=each, label=name) for name, each in colours.items()]
    figure.legend(handles=keys, loc="outside upper center", ncols=3)
    return figure


def _intervals(axes: Axes, rows: pd.DataFrame) -> None:
    rows = rows.sort_values("log2_fold_change", ascending=False)
    values = rows[["log2_fold_change", "ci_low", "ci_high"]].to_numpy(np.float64)
    colours = np.where(rows["selected"], np.where(values[:, 0] > 0, RED, BLUE), GREY)
    markers = np.where(rows["bound"], np.where(values[:, 0] > 0, ">", "<"), "o")
    intervals(axes, np.where(np.isfinite(values), values, values[:, :1]), colours, markers)
    name_rows(axes, rows["label"], fontsize=8)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
