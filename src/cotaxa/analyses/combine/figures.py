"""A forest plot for each leading taxon."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cotaxa.analyses import style
from cotaxa.analyses.charts import intervals, name_rows, panels
from cotaxa.analyses.combine.result import Combined
from cotaxa.errors import CotaxaError

MOST_PANELS = 12
MOST_DOUBTFUL = 3
MOST_TERMS = 3
COLUMNS = 3


def draw(result: Combined) -> Iterator[style.Drawing]:
    terms = [rows for _, rows in result.table.groupby("term", sort=False)]
    shown = [rows for rows in terms if rows["verdict"].any()] or terms[:1]
    for number, rows in enumerate(shown[:MOST_TERMS], start=1):
        caption = (
            f"Changes {rows['meaning'].iloc[0]}, with 95% intervals. A filled dot is a change that "
            "the study found itself, and the diamond combines all studies. An interval that runs "
            "off the axis belongs to a bound."
        )
        yield style.Drawing(f"combined_{number}", _forests(result, rows), caption)


def plot(result: Combined) -> Figure:
    with style.house_style():
        for drawing in draw(result):
            return drawing.figure
    raise CotaxaError("A forest plot needs the effects of at least two studies.")


def _forests(result: Combined, rows: pd.DataFrame) -> Figure:
    """The best supported taxa, then a few that conflict or that one study carries."""
    doubtful = rows[rows["verdict"].isin(["conflict", "one study"])].sort_values("verdict")
    doubtful = doubtful[:MOST_DOUBTFUL]
    rows = pd.concat([rows.drop(doubtful.index)[: MOST_PANELS - len(doubtful)], doubtful])
    own = result.by_study[result.by_study["term"] == rows["term"].iloc[0]]
    names, lines = list(own["study"].unique()), -(-len(rows) // COLUMNS)
    figure = style.new_figure(0.3 + lines * (0.75 + 0.17 * (len(names) + 1)))
    grid = panels(figure, len(rows), COLUMNS, sharey=True)
    for axes, (_, row) in zip(grid, rows.iterrows(), strict=True):
        studies = own[own["taxon"] == row["taxon"]].set_index("study").reindex(names)
        _forest(axes, pd.concat([studies, row.to_frame().T], ignore_index=True))
        verdict = row["verdict"] or "not shown"
        axes.set_title(f"{style.shortened(row['label'], 28)}\n{verdict}", fontsize=8.5)
    name_rows(grid[0], [*(style.shortened(name, 22) for name in names), "Combined"])
    figure.supxlabel(style.wrapped(f"log2 fold change {rows['meaning'].iloc[0]}", 90), fontsize=9)
    return figure


def _forest(axes: Axes, rows: pd.DataFrame) -> None:
    """The last row is the combined one."""
    numbers = rows[["log2_fold_change", "ci_low", "ci_high"]].to_numpy(np.float64)
    finite = np.append(numbers[np.isfinite(numbers)], 0)
    limits = finite.min() - np.ptp(finite) / 8, finite.max() + np.ptp(finite) / 8
    is_last = np.arange(len(rows)) == len(rows) - 1
    colours = np.where(is_last, style.RED, style.INK)
    fills = np.where(rows["selected"].eq(True), colours, "white")
    intervals(axes, numbers.clip(*limits), colours, np.where(is_last, "D", "o"), fills)
    axes.set_xlim(limits)
