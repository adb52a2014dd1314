"""The network, the heat map of all pairs, and the differences between groups."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.colors import Normalize
from scipy.cluster.hierarchy import leaves_list, linkage

from cotaxa.analyses.charts import group_legend, look, name_rows, panels
from cotaxa.analyses.lettering import legible, text_size
from cotaxa.analyses.network.figure_network import draw_network, draw_side_by_side
from cotaxa.analyses.network.layers import group_layers, time_layers
from cotaxa.analyses.network.result import Network
from cotaxa.analyses.network.stage import NetworkResult
from cotaxa.analyses.network.time import figures as time_figures
from cotaxa.analyses.style import (
    BLACK,
    BLUE,
    DIVERGING,
    GREY,
    PAGE_WIDTH,
    RED,
    Drawing,
    heat_map,
    new_figure,
    shortened,
)
from cotaxa.analyses.wording import best_supported
from cotaxa.arrays import Array
from cotaxa.tables.table import Table

MOST_NAMED_ROWS = 70
MOST_DIFFERENCES = 20
MOST_GRADIENTS = 4
LOADED_TAXA = 12


def draw(result: NetworkResult, table: Table) -> Iterator[Drawing]:
    found = result.network
    if found is None:
        return
    if len(found.selected):
        yield draw_network(found, result.positions, table)
        yield _heat_map(found, table)
    for name, caption, layers in (
        ("network_groups", f"The network in each group of {result.group}.", group_layers(found)),
        ("network_time", "The networks in time.", time_layers(found)),
    ):
        if any(len(layer.edges) for layer in layers):
            yield draw_side_by_side(name, caption, layers, found, result.positions, table)
    yield from time_figures.draw(found, table)
    if found.gradients.shape[1]:
        yield _gradients(found, table)
    if found.differences is not None and found.differences["selected"].any():
        yield _differences(found.differences[found.differences["selected"]], table)


def _heat_map(found: Network, table: Table) -> Drawing:
    marginal, partial, selected = (
        _matrix(found, column)
        for column in ("marginal_correlation", "partial_correlation", "selected")
    )
    count = len(found.taxa)
    order = leaves_list(linkage(1 - marginal[np.triu_indices(count, 1)], "average"))
    numbers, tables = pd.factorize(found.about_taxa.get("table", pd.Series("", found.taxa)))
    order = order[np.argsort(numbers[order], kind="stable")]
    marginal, partial, selected = (m[np.ix_(order, order)] for m in (marginal, partial, selected))
    shown = np.tril(partial, -1) + np.triu(marginal, 1)
    limit = max(float(np.quantile(np.abs(shown), 0.998)), 0.3)
    np.fill_diagonal(shown, np.nan)

    named = found.taxa[order] if count <= MOST_NAMED_ROWS else []
    names = [legible(table.labels[taxon]) for taxon in named]
    # Placed by hand: a layout engine takes seconds over so many names.
    points = float(np.clip(290 / count, 5, 8))
    room = 0.2 + text_size("\n".join(names) or "taxa", "normal", points)[0] / 72
    side = float(np.clip(0.3 * count, 2.5, max(2.5, PAGE_WIDTH - room - 1.05)))
    points = min(points, 70 * side / count) if names else points
    width, height = room + side + 1.05, room + side + 0.35
    figure = new_figure(height, width)
    figure.set_layout_engine(None)
    axes = figure.add_axes((room / width, room / height, side / width, side / height))
    axes.set(xticks=[], yticks=[])
    axes.set_title("Marginal above the diagonal, partial below", fontsize=9)
    axes.spines[:].set_visible(False)
    image = heat_map(axes, shown, DIVERGING, Normalize(-limit, limit), GREY)
    rows, columns = np.nonzero(np.tril(selected))
    dot = float(np.clip(72 * side / count, 1.5, 10))
    axes.plot(columns, rows, ".", color=BLACK, markersize=dot, mec="white", mew=dot / 16)
    if len(tables) > 1:
        ends = np.cumsum(np.bincount(numbers)) - 0.5
        for end in ends[:-1]:
            axes.axhline(end, color=BLACK, lw=0.8)
            axes.axvline(end, color=BLACK, lw=0.8)
        top = axes.secondary_xaxis("top")
        top.set_xticks(ends - np.bincount(numbers) / 2, [shortened(name, 24) for name in tables])
        axes.set_title("")
    bar = axes.inset_axes((1 + 0.15 / side, 0.2, 0.14 / side, 0.6))
    figure.colorbar(image, cax=bar, label="Latent correlation", extend="both")
    gap = 0.5 + 0.04 * count / side
    for place, name in enumerate(names):
        axes.text(-gap, place, name, size=points, ha="right", va="center")
        axes.text(place, count - 1 + gap, name, size=points, ha="center", va="top", rotation=90)
    caption = (
        "All pairs of taxa, ordered so that similar taxa are adjacent. Above the diagonal is the "
        "marginal correlation, given any covariates. Below it is the partial correlation, which "
        "the other taxa do not explain, with a dot where it is selected. A strong colour there "
        "without a dot is an uncertain estimate, usually of a rare taxon."
    )
    if not names:
        axes.set(xlabel=f"{count} taxa", ylabel=f"{count} taxa")
        caption += " There are too many taxa to name; network/edges.tsv has every pair."
    return Drawing("network_heat_map", figure, caption)


def _differences(differences: pd.DataFrame, table: Table) -> Drawing:
    rows = differences.head(MOST_DIFFERENCES)
    figure = new_figure(1.3 + 0.33 * len(rows))
    axes = figure.subplots()
    places = np.arange(len(rows))
    values = rows[["partial_correlation_a", "partial_correlation_b"]].to_numpy()
    groups = rows[["group_a", "group_b"]].to_numpy()
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.hlines(places, values[:, 0], values[:, 1], color=GREY)
    numbers, names = pd.factorize(groups.ravel())
    for number in range(len(names)):
        own = numbers == number
        axes.plot(values.ravel()[own], places.repeat(2)[own], linestyle="", **look(number))
    pairs = rows[["taxon_a", "taxon_b"]].to_numpy()
    name_rows(axes, ("\n".join(table.labels[pair]) for pair in pairs), fontsize=7)
    axes.set_xlabel("Partial correlation")
    group_legend(figure, names, linestyle="")
    caption = "Pairs of taxa whose partial correlation differs between two groups."
    caption += best_supported(len(rows), len(differences))
    return Drawing("network_differences", figure, caption)


def _gradients(found: Network, table: Table) -> Drawing:
    names = found.loadings.columns[:MOST_GRADIENTS]
    best = found.agreements[found.agreements["best"]].set_index("structure")
    figure = new_figure(0.5 + 1.9 * len(names))
    grid = panels(figure, len(names), 1, sharex=True)
    for axes, name in zip(grid, names, strict=True):
        loadings = found.loadings[name]
        shown = loadings[loadings.abs().nlargest(LOADED_TAXA).index].sort_values(ascending=False)
        axes.barh(np.arange(len(shown)), shown, color=np.where(shown > 0, RED, BLUE))
        name_rows(axes, table.labels[shown.index], fontsize=7)
        axes.axvline(0, color=GREY, linewidth=0.8)
        title = name.capitalize()
        if name in best.index:
            column, agreement = best.loc[name, ["column", "agreement"]]
            title += f": R² {agreement:.2f} with {shortened(str(column))}"
        axes.set_title(title, loc="left")
    grid[-1].set(xlim=(-1, 1), xlabel="Loading: the taxon's correlation with the gradient")
    caption = "The taxa that follow each hidden gradient most closely. Its direction is arbitrary."
    if len(names) < found.loadings.shape[1]:
        caption += f" These are the first {len(names)} gradients of {found.loadings.shape[1]}."
    return Drawing("network_gradients", figure, caption)


def _matrix(found: Network, column: str) -> Array:
    matrix = np.zeros((len(found.taxa),) * 2)
    first, second = (found.taxa.get_indexer(found.edges[end]) for end in ("taxon_a", "taxon_b"))
    matrix[first, second] = found.edges[column]
    return matrix + matrix.T
