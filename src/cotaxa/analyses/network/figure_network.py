"""The network with its taxa's names, and several networks side by side.

Everything is placed by hand, in points from the figure's lower left corner.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.lines import Line2D

from cotaxa.analyses.lettering import text_size, wrapped
from cotaxa.analyses.network.layers import whole_layer
from cotaxa.analyses.network.layout import evened, roles, separated
from cotaxa.analyses.network.result import Network
from cotaxa.analyses.network.wording import percent
from cotaxa.analyses.section import Layer
from cotaxa.analyses.style import (
    BLACK,
    BLUE,
    GREY,
    INK,
    MARKERS,
    PAGE_WIDTH,
    PALETTE,
    Drawing,
    ink_on,
    new_canvas,
)
from cotaxa.analyses.wording import count
from cotaxa.arrays import Array
from cotaxa.tables.table import Table

WIDTH = 72 * PAGE_WIDTH
TALLEST = 590.0
FULLEST = {7.0: 0.28, 6.0: 0.42, 5.0: 0.48}
"""For each size of type, the share of the picture that names may cover."""
MOST_EDGES = 1500
MOST_NUMBERED = 60
MOST_PANELS = 6
COLOURS = PALETTE[:7]
LINE = "#6B737B"
THICKEST = 4.0


def draw_network(found: Network, positions: pd.DataFrame, table: Table) -> Drawing:
    layer, rate = whole_layer(found), f"a false discovery rate of {percent(found.fdr)}"
    nodes = _nodes(found, [layer], table)
    names = [wrapped(table.labels[taxon], 24, 4) for taxon in nodes.index]
    weights = np.where(nodes["hub"], "bold", "normal")
    extents = np.array([text_size(*each, 10) for each in zip(names, weights, strict=True)]) / 10
    across = (4.5 + 1.9 * np.sqrt(nodes["degree"].to_numpy())) * (1 if len(nodes) <= 70 else 0.7)
    for size, fullest in FULLEST.items():
        labels = size * extents + 2
        boxes = np.column_stack([np.maximum(labels[:, 0], across), labels[:, 1] + across + 1])
        areas = np.cumsum(boxes.prod(axis=1))
        if (named := areas <= fullest * WIDTH * TALLEST).all():
            break
    else:  # some go unnamed in any case, so the lines may have more room
        named = areas <= 0.25 * WIDTH * TALLEST
    frame = np.array([WIDTH, np.clip(areas[-1] / (0.16 * WIDTH), 110, TALLEST)])
    boxes[~named] = across[~named, None] + 1
    start = evened(positions.loc[nodes.index].to_numpy()) * (frame - (90, 24)) + (45, 12)
    centres = separated(start, boxes, frame)
    covers = (np.abs(centres[:, None] - centres) < (boxes[:, None] + boxes) / 2 - 1).all(axis=2)
    named &= ~np.tril(covers, -1).any(axis=1)

    keys = _keys(nodes, [layer])
    foot = _legend_height(keys)
    axes = new_canvas(frame[1] + foot + 4)
    centres[:, 1] += foot
    side = _sides(centres, nodes.index, layer)
    nodes["x"], nodes["y"] = centres[:, 0], centres[:, 1] - side * (boxes[:, 1] - across - 1) / 2
    nodes["across"] = across
    _draw_layer(axes, nodes, layer)
    middles = centres + np.outer(side * (boxes[:, 1] - labels[:, 1]), (0, 0.5))
    corners = middles[:, None] + (labels[:, None] - 1) * [(-1, -1), (1, -1), (1, 1), (-1, 1)] / 2
    axes.add_collection(PolyCollection(corners[named], fc="white", lw=0, alpha=0.6, zorder=2.5))
    for row in np.flatnonzero(named):
        style: dict[str, Any] = {"size": size, "weight": weights[row], "linespacing": 1.1}
        x, y = middles[row]
        axes.text(x, y, names[row], ha="center", va="center", zorder=4, **style)
    _legend(axes, keys)

    caption = (
        f"Associations at {rate}. A line's width is the size of the partial correlation, and a "
        "larger dot has more partners. Distances have no meaning."
    )
    if alone := len(found.taxa) - len(nodes):
        caption += f" Taxa without an association ({alone}) are not drawn."
    if not named.all():
        caption += f" There is room to name {named.sum()} of the {len(nodes)}, hubs first."
    return _drawing("network", axes, caption + _cut([layer]))


def draw_side_by_side(
    name: str, caption: str, layers: Sequence[Layer], found: Network, at: pd.DataFrame, table: Table
) -> Drawing:
    """A panel for each layer, with the taxa numbered and a key to their names."""
    shown = layers[:MOST_PANELS]
    nodes = _nodes(found, shown, table)
    columns = 3 if len(shown) > 2 and len(shown) != 4 and len(nodes) <= 70 else 2
    rows, frame = -(-len(shown) // columns), np.full(2, WIDTH / columns - 10)
    frame[1] = np.clip(
        len(nodes) * 1100 / frame[0], 90, 1.25 * frame[0] if rows == 1 else 480 / rows
    )
    modules = nodes["module"].head(MOST_NUMBERED)
    numbered = modules.mask(modules == 0).sort_values(kind="stable").index
    across = np.where(nodes.index.isin(numbered), 9.0, 3.2)
    start = evened(at.loc[nodes.index].to_numpy()) * (frame - 12) + 6
    centres = separated(start, np.column_stack([across, across]) * 1.15, frame)

    entries = [f"{n}  {wrapped(table.labels[t], 60)}" for n, t in enumerate(numbered, start=1)]
    lists = int(np.clip(WIDTH // (text_size("\n".join(entries), "normal", 6)[0] + 8), 1, 5))
    key = ["\n".join(part) for part in np.array_split(np.array(entries), lists)]
    keys = _keys(nodes, shown)
    foot = _legend_height(keys) + max(text_size(part, "normal", 6)[1] for part in key) + 8
    axes = new_canvas(foot + rows * (frame[1] + 26))
    for place, part in enumerate(key):
        axes.text(5 + place * WIDTH / lists, foot - 4, part, size=6, va="top", linespacing=1.1)
    for place, layer in enumerate(shown):
        row, column = divmod(place, columns)
        corner = np.array([5 + column * WIDTH / columns, foot + (rows - 1 - row) * (frame[1] + 26)])
        own = nodes.assign(x=centres[:, 0] + corner[0], y=centres[:, 1] + corner[1], across=across)
        joined = own.index.isin(layer.edges[["taxon_a", "taxon_b"]].to_numpy().ravel())
        axes.scatter(own["x"][~joined], own["y"][~joined], 4, GREY, lw=0)
        _draw_layer(axes, own[joined], layer, thinning=0.7)
        for taxon, node in own[joined & own.index.isin(numbered)].iterrows():
            ink = ink_on(node["colour"])
            number = str(numbered.get_indexer(pd.Index([taxon]))[0] + 1)
            axes.text(node["x"], node["y"] - 1.8, number, size=5, color=ink, ha="center", zorder=4)
        title = f"{'abcdef'[place]}  {wrapped(layer.name, 60 // columns + 4, 1)}"
        axes.text(corner[0], corner[1] + frame[1] + 8, title, size=8, weight="bold")
        edges = count(len(layer.edges), "edge")
        axes.text(corner[0] + frame[0], corner[1] + frame[1] + 8, edges, size=6, ha="right")
        axes.hlines(corner[1] + frame[1] + 4, corner[0], corner[0] + frame[0], GREY, lw=0.5)
    _legend(axes, keys)

    caption += " Each taxon keeps its place, and its module in the network of all samples."
    if len(numbered) < len(nodes):
        caption += f" {len(numbered)} of the {len(nodes)} taxa are numbered, hubs first."
    if len(shown) < len(layers):
        caption += f" These are the largest {len(shown)} of {len(layers)}."
    return _drawing(name, axes, caption + _cut(shown))


def _nodes(found: Network, layers: Sequence[Layer], table: Table) -> pd.DataFrame:
    """The taxa with an edge in these layers, with their looks: hubs first, then by degree."""
    ends = pd.concat([layer.edges[end] for layer in layers for end in ("taxon_a", "taxon_b")])
    degree = ends.value_counts(sort=False)
    nodes = roles(found, degree.index).assign(degree=degree, table="")
    coloured = nodes["module"].between(1, len(COLOURS) * (1 if "table" in table.taxa else 2))
    shapes = np.where(coloured, (nodes["module"] - 1) // len(COLOURS), 0)
    if "table" in table.taxa:
        nodes["table"] = table.taxa["table"]
        shapes = pd.Index(table.taxa["table"].unique()).get_indexer(pd.Index(nodes["table"]))
    nodes["colour"] = np.where(coloured, np.take(COLOURS, nodes["module"] - 1, mode="wrap"), GREY)
    nodes["marker"] = np.take(list(MARKERS), shapes, mode="wrap")
    return nodes.sort_values(["hub", "degree"], ascending=False, kind="stable")


def _sides(centres: Array, taxa: pd.Index, layer: Layer) -> Array:
    """1 for a name above its dot and -1 for one below: away from most of that taxon's lines."""
    first, second = (taxa.get_indexer(pd.Index(layer.edges[end])) for end in ("taxon_a", "taxon_b"))
    offsets = centres[second] - centres[first]
    rises = offsets[:, 1] / np.linalg.norm(offsets, axis=1)
    upward = np.bincount(first, rises, len(taxa)) - np.bincount(second, rises, len(taxa))
    return np.where(upward < 0, 1.0, -1.0)


def _draw_layer(axes: Axes, nodes: pd.DataFrame, layer: Layer, thinning: float = 1) -> None:
    edges = layer.edges.head(MOST_EDGES)[::-1]
    starts, ends = (nodes.loc[edges[end], ["x", "y"]].to_numpy() for end in ("taxon_a", "taxon_b"))
    values = edges["value"].to_numpy()
    widths = thinning * THICKEST * np.clip(np.abs(values), 0.1, 1)
    for rows, colour, dashes in ((values >= 0, LINE, "-"), (values < 0, BLUE, "--")):
        lines = list(np.stack([starts, ends], axis=1)[rows])
        style: dict[str, Any] = {"color": colour, "alpha": 0.8, "zorder": 2}
        axes.add_collection(LineCollection(lines, lw=widths[rows], linestyle=dashes, **style))
        if layer.directed:
            back = nodes.loc[edges["taxon_b"], "across"].to_numpy() / 2
            heads = _arrowheads(starts[rows], ends[rows], back[rows])
            axes.add_collection(PolyCollection(list(heads), lw=0, **style))
    for marker, own in nodes.groupby("marker"):
        rims: dict[str, Any] = {
            "edgecolors": np.where(own["hub"], BLACK, "white").tolist(),
            "linewidths": np.where(own["hub"], 0.9, 0.3),
            "marker": marker,
        }
        axes.scatter(own["x"], own["y"], own["across"] ** 2, list(own["colour"]), zorder=3, **rims)


def _arrowheads(starts: Array, ends: Array, back: Array) -> Array:
    along = (ends - starts) / np.linalg.norm(ends - starts, axis=1, keepdims=True)
    tips, aside = ends - back[:, None] * along, along[:, ::-1] * (2, -2)
    return np.stack([tips, tips - 5 * along + aside, tips - 5 * along - aside], axis=1)


def _keys(nodes: pd.DataFrame, layers: Sequence[Layer]) -> list[Line2D]:
    def dot(label: str, colour: str, marker: str = "o", rim: str = "white") -> Line2D:
        return Line2D([], [], ls="", marker=marker, ms=6, mfc=colour, mec=rim, label=label)

    several = nodes["table"].any()
    modules = nodes[nodes["colour"] != GREY].drop_duplicates("module").sort_values("module")
    keys = [
        dot(f"Module {each.module}", str(each.colour), "o" if several else str(each.marker))
        for each in modules.itertuples()
    ]
    keys += [dot("Other", GREY)] * bool((nodes["colour"] == GREY).any())
    keys += [dot("Hub", "white", rim=BLACK)] * bool(nodes["hub"].any())
    for each in nodes.drop_duplicates("table").itertuples() if several else ():
        keys.append(dot(wrapped(str(each.table), 16, 1), INK, str(each.marker)))
    keys.append(Line2D([], [], color=LINE, label="Positive"))
    keys.append(Line2D([], [], color=BLUE, ls="--", label="Negative"))
    thickest = THICKEST * (1 if len(layers) == 1 else 0.7)
    return keys + [Line2D([], [], color=LINE, lw=thickest * r, label=f"{r}") for r in (0.2, 0.6)]


def _legend_height(keys: Sequence[Line2D]) -> float:
    return 10 + 10.5 * -(-len(keys) // 7)


def _legend(axes: Axes, keys: Sequence[Line2D]) -> None:
    axes.legend(handles=keys, loc="lower center", ncols=7, fontsize=7, columnspacing=1.2)


def _cut(layers: Sequence[Layer]) -> str:
    cut = any(len(layer.edges) > MOST_EDGES for layer in layers)
    return f" At most the {MOST_EDGES:,} best supported edges are drawn." * cut


def _drawing(name: str, axes: Axes, caption: str) -> Drawing:
    figure: Any = axes.figure
    return Drawing(name, figure, caption)
