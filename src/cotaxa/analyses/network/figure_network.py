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
from cotaxa.analyses.lists import series
from cotaxa.analyses.network.curves import around, chords
from cotaxa.analyses.network.layers import whole_layer
from cotaxa.analyses.network.layout import evened, roles, separated
from cotaxa.analyses.network.result import Network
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
    new_canvas,
)
from cotaxa.analyses.wording import count
from cotaxa.arrays import Array, IntArray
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
SHAPES_OF_MODULES = 3
"""As in the explorer. With several tables a shape is a table, and modules have only colours."""
NUMBER_ROOM = 5.5


def draw_network(found: Network, positions: pd.DataFrame, table: Table) -> Drawing:
    layer = whole_layer(found)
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
    ends = _ends(nodes, layer)
    side = _sides(centres, ends)
    nodes["x"], nodes["y"] = centres[:, 0], centres[:, 1] - side * (boxes[:, 1] - across - 1) / 2
    nodes["across"] = across
    paths = around(nodes[["x", "y"]].to_numpy(), across / 2, ends)
    _draw_edges(axes, layer, paths)
    _draw_dots(axes, nodes)
    middles = centres + np.outer(side * (boxes[:, 1] - labels[:, 1]), (0, 0.5))
    corners = middles[:, None] + (labels[:, None] - 1) * [(-1, -1), (1, -1), (1, 1), (-1, 1)] / 2
    axes.add_collection(PolyCollection(corners[named], fc="white", lw=0, alpha=0.6, zorder=2.5))
    for row in np.flatnonzero(named):
        style: dict[str, Any] = {"size": size, "weight": weights[row], "linespacing": 1.1}
        x, y = middles[row]
        axes.text(x, y, names[row], ha="center", va="center", zorder=4, **style)

    caption = (
        "Associations in all samples. A line's width is the size of the partial correlation, and a "
        "larger dot has more partners. Distances and bends have no meaning."
    )
    if alone := len(found.taxa) - len(nodes):
        caption += f" Taxa without an association ({alone}) are not drawn."
    if not named.all():
        caption += f" There is room to name {named.sum()} of the {len(nodes)}, the best connected."
    return _finished("network", axes, keys, caption, [layer])


def draw_side_by_side(
    name: str, caption: str, layers: Sequence[Layer], found: Network, at: pd.DataFrame, table: Table
) -> Drawing:
    """A ring for each layer with an edge, with the taxa numbered and a key to their names."""
    filled = [layer for layer in layers if len(layer.edges)]
    shown = filled[:MOST_PANELS]
    nodes = _nodes(found, shown, table)
    columns = 3 if len(shown) > 2 and len(shown) != 4 and len(nodes) <= 70 else 2
    columns = min(columns, len(shown))
    rows, width = -(-len(shown) // columns), WIDTH / columns - 10
    frame = np.array([width, min(width, 90 + 4 * len(nodes), 320)])
    nodes["numbered"] = np.arange(len(nodes)) < MOST_NUMBERED
    nodes = _on_ring(nodes, at, radius := frame[1] / 2 - 12)
    numbered = nodes.index[nodes["numbered"]]
    outward = np.column_stack([np.sin(nodes["angle"]), np.cos(nodes["angle"])])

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
        middle = corner + frame / 2
        centres = middle + radius * outward
        own, ends = nodes.assign(x=centres[:, 0], y=centres[:, 1]), _ends(nodes, layer)
        joined = own.index.isin(layer.edges[["taxon_a", "taxon_b"]].to_numpy().ravel())
        axes.scatter(own["x"][~joined], own["y"][~joined], 1, GREY, lw=0)
        _draw_edges(axes, layer, chords(centres, middle, ends), thinning=0.7)
        _draw_dots(axes, own[joined])
        for number, at_row in enumerate(np.flatnonzero(nodes["numbered"]), start=1):
            x, y = middle + (radius + 8) * outward[at_row]
            if joined[at_row]:
                turn = 90 - np.degrees(nodes["angle"].iloc[at_row]) % 180
                axes.text(x, y, str(number), size=5, ha="center", va="center", rotation=turn)
        title = f"{'abcdef'[place]}  {wrapped(layer.name, 60 // columns + 4, 1)}"
        axes.text(corner[0], corner[1] + frame[1] + 8, title, size=8, weight="bold")
        edges = count(len(layer.edges), "edge")
        axes.text(corner[0] + frame[0], corner[1] + frame[1] + 8, edges, size=6, ha="right")
        axes.hlines(corner[1] + frame[1] + 4, corner[0], corner[0] + frame[0], GREY, lw=0.5)

    caption += " Each taxon keeps its place."
    if nodes["module"].any() or nodes["hub"].any():
        caption += " Modules and hubs are the stable ones of all samples."
    if any(layer.directed for layer in shown):
        caption += " An arrow points to the taxon that is predicted."
    if empty := [layer.name for layer in layers if layer.edges.empty]:
        caption += f" Without an edge, and not drawn: {series(empty)}."
    if len(numbered) < len(nodes):
        caption += f" {len(numbered)} of the {len(nodes)} taxa are numbered, the best connected."
    if len(shown) < len(filled):
        caption += f" These are the largest {len(shown)} of {len(filled)}."
    return _finished(name, axes, keys, caption, shown)


def _on_ring(nodes: pd.DataFrame, at: pd.DataFrame, radius: float) -> pd.DataFrame:
    """In the ring's order, by table and module, with each taxon's `angle` and its dot's size."""
    x, y = (at.loc[nodes.index] - at.loc[nodes.index].mean()).to_numpy().T
    modules = nodes["module"].mask(nodes["module"] == 0)
    nodes = nodes.iloc[np.lexsort((np.arctan2(x, y), modules, pd.factorize(nodes["table"])[0]))]
    length, numbered = 2 * np.pi * radius, nodes["numbered"].to_numpy()
    wide = max(length / len(nodes), NUMBER_ROOM)
    room = np.where(numbered, wide, (length - wide * numbered.sum()) / max((~numbered).sum(), 1))
    return nodes.assign(angle=(room.cumsum() - room / 2) / radius, across=np.minimum(0.9 * room, 6))


def _nodes(found: Network, layers: Sequence[Layer], table: Table) -> pd.DataFrame:
    """The taxa with an edge in these layers, with their looks: hubs first, then by degree."""
    ends = pd.concat([layer.edges[end] for layer in layers for end in ("taxon_a", "taxon_b")])
    degree = ends.value_counts(sort=False)
    nodes = roles(found, degree.index).assign(degree=degree, table="")
    stable = np.unique(found.nodes.loc[found.nodes["stable_module"], "module"])
    places = pd.Index(stable).get_indexer(pd.Index(nodes["module"]))
    most = len(COLOURS) * (1 if "table" in table.taxa else SHAPES_OF_MODULES)
    coloured = (places >= 0) & (places < most)
    shapes = np.where(coloured, places // len(COLOURS), 0)
    if "table" in table.taxa:
        nodes["table"] = table.taxa["table"]
        shapes = pd.Index(table.taxa["table"].unique()).get_indexer(pd.Index(nodes["table"]))
    plain = GREY if stable.size else INK
    nodes["colour"] = np.where(coloured, np.take(COLOURS, places, mode="wrap"), plain)
    nodes["marker"] = np.take(list(MARKERS), shapes, mode="wrap")
    return nodes.sort_values(["hub", "degree"], ascending=False, kind="stable")


def _sides(centres: Array, ends: IntArray) -> Array:
    """1 for a name above its dot and -1 for one below: away from most of that taxon's lines."""
    first, second = ends.T
    offsets = centres[second] - centres[first]
    rises = offsets[:, 1] / np.linalg.norm(offsets, axis=1)
    upward = np.bincount(first, rises, len(centres)) - np.bincount(second, rises, len(centres))
    return np.where(upward < 0, 1.0, -1.0)


def _ends(nodes: pd.DataFrame, layer: Layer) -> IntArray:
    """The rows of `nodes` that each drawn edge joins."""
    ends = layer.edges[["taxon_a", "taxon_b"]].head(MOST_EDGES).to_numpy()
    return np.asarray(nodes.index.get_indexer(pd.Index(ends.ravel())).reshape(-1, 2))


def _draw_edges(axes: Axes, layer: Layer, paths: Array, thinning: float = 1) -> None:
    values = layer.edges["value"].head(MOST_EDGES).to_numpy()
    widths = thinning * THICKEST * np.clip(np.abs(values), 0.1, 1)
    coarse = paths[:, np.linspace(0, paths.shape[1] - 1, 24).round().astype(int)]
    for rows, colour, dashes in ((values >= 0, LINE, "-"), (values < 0, BLUE, "--")):
        style: dict[str, Any] = {"color": colour, "alpha": 0.8, "zorder": 2}
        lines = LineCollection(list(coarse[rows]), lw=widths[rows], linestyle=dashes, **style)
        axes.add_collection(lines)
        if layer.directed:
            heads = _arrowheads(paths[rows, -5], paths[rows, -1])
            axes.add_collection(PolyCollection(list(heads), lw=0, **style))


def _draw_dots(axes: Axes, nodes: pd.DataFrame) -> None:
    for marker, own in nodes.groupby("marker"):
        rims: dict[str, Any] = {
            "edgecolors": np.where(own["hub"], BLACK, "white").tolist(),
            "linewidths": np.where(own["hub"], 0.9, 0.3),
            "marker": marker,
        }
        axes.scatter(own["x"], own["y"], own["across"] ** 2, list(own["colour"]), zorder=3, **rims)


def _arrowheads(starts: Array, ends: Array) -> Array:
    along = (ends - starts) / np.linalg.norm(ends - starts, axis=1, keepdims=True)
    tips, aside = ends - 3 * along, along[:, ::-1] * (2, -2)
    return np.stack([tips, tips - 5 * along + aside, tips - 5 * along - aside], axis=1)


def _keys(nodes: pd.DataFrame, layers: Sequence[Layer]) -> list[Line2D]:
    def dot(label: str, colour: str, marker: str = "o", rim: str = "white") -> Line2D:
        return Line2D([], [], ls="", marker=marker, ms=6, mfc=colour, mec=rim, label=label)

    several = nodes["table"].any()
    modules = nodes[nodes["colour"].isin(COLOURS)].drop_duplicates("module").sort_values("module")
    keys = [
        dot(f"Module {each.module}", str(each.colour), "o" if several else str(each.marker))
        for each in modules.itertuples()
    ]
    keys += [dot("Other", GREY)] * bool(keys and (nodes["colour"] == GREY).any())
    keys += [dot("Hub", "white", rim=BLACK)] * bool(nodes["hub"].any())
    for each in nodes.drop_duplicates("table").itertuples() if several else ():
        keys.append(dot(wrapped(str(each.table), 16, 1), INK, str(each.marker)))
    keys.append(Line2D([], [], color=LINE, label="Positive"))
    keys.append(Line2D([], [], color=BLUE, ls="--", label="Negative"))
    thickest = THICKEST * (1 if len(layers) == 1 else 0.7)
    return keys + [Line2D([], [], color=LINE, lw=thickest * r, label=f"{r}") for r in (0.2, 0.6)]


def _legend_height(keys: Sequence[Line2D]) -> float:
    return 10 + 10.5 * -(-len(keys) // 7)


def _finished(
    name: str, axes: Axes, keys: Sequence[Line2D], caption: str, layers: Sequence[Layer]
) -> Drawing:
    axes.legend(handles=keys, loc="lower center", ncols=7, fontsize=7, columnspacing=1.2)
    if any(len(layer.edges) > MOST_EDGES for layer in layers):
        caption += f" At most the {MOST_EDGES:,} best supported edges are drawn."
    figure: Any = axes.figure
    return Drawing(name, figure, caption)
