"""Kinds of chart that several analyses draw."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from cotaxa.analyses import style
from cotaxa.arrays import Array

MOST_POINTS = 2_000
"""More are drawn as pixels in a PDF."""


def look(number: int) -> dict[str, Any]:
    """The colour and the marker of a group. Yellow lines would be lost on white."""
    colours = [each for each in style.PALETTE if each != style.YELLOW]
    marker = style.MARKERS[number % len(style.MARKERS)]
    return {"color": colours[number % len(colours)], "marker": marker}


def panels(figure: Figure, count: int, columns: int, **shared: Any) -> list[Axes]:
    """`count` axes, in rows of at most `columns`."""
    columns = min(columns, count)
    every = figure.subplots(-(-count // columns), columns, squeeze=False, **shared).ravel()
    for spare in range(count, len(every)):
        every[spare].remove()
        every[spare - columns].tick_params(labelbottom=True)
    return list(every[:count])


def name_rows(axes: Axes, names: Iterable[str], **font: Any) -> None:
    """Rows 0, 1, ..., from the top."""
    names = list(names)
    axes.set_yticks(range(len(names)), names, **font)
    axes.set_ylim(len(names) - 0.4, -0.6)


def name_columns(axes: Axes, names: Iterable[str], room: int, places: Any = None) -> None:
    """Names that would take more than `room` characters side by side are turned."""
    names = [style.shortened(each, 30) for each in names]
    turned: Any = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    places = range(len(names)) if places is None else places
    axes.set_xticks(places, names, **(turned if are_turned(names, room) else {}))


def are_turned(names: Sequence[str], room: int) -> bool:
    return len(names) * (max(map(len, names)) + 1) > room


def group_legend(figure: Figure, names: Iterable[object], title: str = "", **line: Any) -> None:
    """Above the figure, each name with its `look`."""
    labels = [style.wrapped(str(name), 24, 2) for name in names]
    keys = [Line2D([], [], **look(number) | line) for number in range(len(labels))]
    figure.legend(keys, labels, title=style.shortened(title), loc="outside upper center", ncols=4)


def dots(axes: Axes, x: ArrayLike, y: ArrayLike, groups: pd.Series | None, size: float = 4) -> None:
    """A dot for each sample, in the colour of its category if there are `groups`."""
    x, y = np.asarray(x), np.asarray(y)
    codes = np.zeros(len(x), int) if groups is None else groups.cat.codes.to_numpy()
    marks: Any = {"ms": size * np.clip(10 / len(x) ** 0.5, 0.5, 1), "mew": 0, "alpha": 0.6}
    for code in np.unique(codes[codes >= 0]):
        own, colour = codes == code, look(code)["color"]
        axes.plot(x[own], y[own], "o", color=colour, rasterized=len(x) > MOST_POINTS, **marks)


def ordination(places: Array, shares: Sequence[float], by: pd.Series | None) -> Figure:
    """Samples on two axes that have these `shares` of the variance, coloured `by` a column."""
    figure, size = style.new_figure(4.2, 6.6), np.clip(200 / len(places) ** 0.5, 2, 30)
    axes = figure.subplots()
    options: dict[str, Any] = {"s": size, "linewidth": 0, "rasterized": len(places) > MOST_POINTS}
    if by is not None and by.dtype == "category":
        looks = pd.DataFrame(map(look, range(len(by.cat.categories))))
        options |= {"hue": by.array, "palette": list(looks["color"])}
        options |= {"style": by.array, "markers": list(looks["marker"])}
    elif by is not None:
        options |= {"hue": by.to_numpy(), "palette": style.SEQUENTIAL}
    sns.scatterplot(x=places[:, 0], y=places[:, 1], alpha=0.8, ax=axes, **options)
    axes.set(xlabel=f"Axis 1 ({shares[0]:.0%})", ylabel=f"Axis 2 ({shares[1]:.0%})")
    axes.set_aspect("equal", adjustable="datalim")
    if by is not None and (legend := axes.get_legend()):
        title, columns = style.wrapped(str(by.name), 20), 1 + len(legend.get_texts()) // 21
        scale = np.sqrt(30 / size)
        style.legend_outside(axes, "right upper", title=title, markerscale=scale, ncols=columns)
    return figure


def stacked(bar: Any, shares: pd.DataFrame, colours: Iterable[str]) -> list[Any]:
    """By an axes' `bar` or `barh`, a bar for each row, with a part for each column."""
    sizes, places = shares.to_numpy().T, np.arange(len(shares))
    return [
        bar(places, size, 0.8, end - size, color=colour, linewidth=0.3)
        for size, end, colour in zip(sizes, sizes.cumsum(axis=0), colours, strict=False)
    ]


def write_cells(axes: Axes, texts: pd.DataFrame, are_dark: pd.DataFrame, **font: Any) -> None:
    """On each cell of a heat map, its text, if any."""
    for (row, column), text in np.ndenumerate(texts.to_numpy()):
        if text:
            ink = "white" if are_dark.iat[row, column] else style.BLACK
            axes.text(column, row, text, color=ink, ha="center", va="center", **font)


def intervals(
    axes: Axes, values: ArrayLike, colours: Any, markers: Any = "o", fills: Any = None
) -> None:
    """A line for each row of `values`: an estimate, and the two ends of its interval."""
    sizes, low, high = np.asarray(values, dtype=float).T
    colours, markers = (np.broadcast_to(each, len(sizes)) for each in (colours, markers))
    places, fills = np.arange(len(sizes)), colours if fills is None else fills
    axes.axvline(0, color=style.GREY, linewidth=0.8)
    axes.hlines(places, low, high, colors=list(colours), linewidth=1.1)
    for marker in np.unique(markers):
        own = markers == marker
        rims: Any = {"marker": str(marker), "edgecolors": colours[own], "lw": 0.8, "zorder": 3}
        axes.scatter(sizes[own], places[own], 18, list(fills[own]), **rims)
