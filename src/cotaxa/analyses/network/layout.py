"""Where to draw each taxon, in all the networks of a result."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.linalg import eigh
from scipy.sparse.csgraph import connected_components, shortest_path
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from cotaxa.analyses.network.result import Network
from cotaxa.analyses.ranks import midranks
from cotaxa.arrays import Array

ELSEWHERE = 2.5
"""The length of an edge that only a group's network, or one in time, has. Others are 1 long."""
MODULES_APART = 1.5
STEPS = 120
ROOMIEST = 0.6
"""The share of a frame that boxes take, with the room around them."""
SCREEN = np.array([800.0, 550.0])
MARGIN = np.array([1.3, 0.8])
"""The room between two components. Labels need more of it sideways."""


def positions(found: Network | None) -> pd.DataFrame:
    """`x` and `y` for each taxon that has an edge in any layer, by its id.

    Connected components are laid out apart and then shelved, the largest first.
    """
    if found is None:
        return pd.DataFrame(columns=["x", "y"], dtype=float)
    ends = _selected_pairs(found)
    taxa = pd.Index(pd.unique(np.concatenate(ends).ravel()))
    lengths = np.zeros((len(taxa), len(taxa)))
    for number, pairs in reversed(list(enumerate(ends))):
        first, second = taxa.get_indexer(pairs.ravel()).reshape(-1, 2).T
        lengths[first, second] = lengths[second, first] = ELSEWHERE if number else 1
    modules = found.nodes.set_index("taxon")["module"].reindex(taxa, fill_value=0).to_numpy()
    apart = (modules[:, None] != modules) & np.outer(modules > 0, modules > 0)
    distances = shortest_path(lengths, "D", directed=False) + MODULES_APART * apart
    count, labels = connected_components(lengths, directed=False)
    parts = sorted((np.flatnonzero(labels == each) for each in range(count)), key=len, reverse=True)
    points = np.empty((len(taxa), 2))
    drawn = [_component(distances[np.ix_(part, part)]) for part in parts]
    for part, own in zip(parts, _shelved(drawn), strict=True):
        points[part] = own * (1, -1)
    if len(taxa):
        dots = np.tile(0.35 * np.sqrt(SCREEN.prod() / len(taxa)), points.shape)
        points = separated(evened(points) * SCREEN, np.minimum(dots, 25), SCREEN)
    return pd.DataFrame(points, taxa, ["x", "y"])


def evened(points: Array) -> Array:
    """The points in the unit square, with crowded stretches of each axis opened up."""
    mixed = _in_unit_square(points) + _in_unit_square(midranks(points.T).T)
    return _in_unit_square(mixed)


def _in_unit_square(points: Array) -> Array:
    spans = np.ptp(points, axis=0)
    moved = points - points.min(axis=0)
    scaled: Array = np.divide(moved, spans, out=np.full(points.shape, 0.5), where=spans > 0)
    return scaled


def _component(distances: Array) -> Array:
    """Points whose distances are near these, by stress majorisation from classical scaling.

    networkx's Kamada-Kawai layout lowers the same stress, and takes seconds at 300 taxa.
    """
    if (count := len(distances)) == 2:
        return np.array([[0.0, 0.0], [1.1, 0.15]])
    squares = distances**2
    centred = squares.mean(axis=0) + squares.mean(axis=1)[:, None] - squares - squares.mean()
    values, vectors = eigh(centred / 2, subset_by_index=(count - 2, count - 1))
    points = vectors[:, ::-1] * np.sqrt(np.abs(values[::-1]))
    points += np.random.default_rng(0).normal(0, 0.1, points.shape)  # parts taxa that coincide
    weights = np.divide(1, squares, out=np.zeros_like(squares), where=squares > 0)
    pulls, totals = weights * distances, weights.sum(axis=1)[:, None]
    for _ in range(STEPS):
        push = cdist(points, points, out=squares)
        np.divide(pulls, np.maximum(push, 1e-6, out=push), out=push)
        best = (weights @ points - push @ points + push.sum(axis=1)[:, None] * points) / totals
        points += 0.9 * (best - points)
    spread: Array = evened(points) * np.sqrt(count) * np.array([1.0, 0.8])
    return spread


def _shelved(parts: list[Array]) -> list[Array]:
    sizes = [points.max(axis=0) + MARGIN for points in parts]
    widening = 1.6 if sum(map(len, parts)) <= 24 else 1.1  # a small network's figure is low
    width = max(
        [widening * np.sqrt(sum(size.prod() for size in sizes)), *(size[0] for size in sizes)]
    )
    left = top = tallest = 0.0
    placed = []
    for points, size in zip(parts, sizes, strict=True):
        if left + size[0] > 1.05 * width:
            left, top, tallest = 0.0, top + tallest, 0.0
        placed.append(points + np.array([left, top]))
        left, tallest = left + size[0], max(tallest, size[1])
    return placed


def separated(centres: Array, sizes: Array, frame: Array) -> Array:
    """The centres of boxes of these sizes, pushed apart until none overlaps, within `frame`.

    Spare room is first shared out, so that edges show. With too little, some boxes still overlap.
    """
    spare = np.sqrt(ROOMIEST * frame.prod() / len(sizes)) - np.sqrt(sizes.prod(axis=1)).mean()
    roomy = np.minimum(sizes + np.clip(spare, 0, 20), frame)
    return _pushed(_pushed(centres, roomy, frame, STEPS), sizes, frame, 6 * STEPS)


def _pushed(centres: Array, sizes: Array, frame: Array, steps: int) -> Array:
    scale = sizes.max(axis=0) + 8
    for step in range(steps):
        centres = np.clip(centres, sizes / 2, frame - sizes / 2)
        if step % 4 == 0:  # only neighbours can meet in the next few steps
            a, b = KDTree(centres / scale).query_pairs(1, np.inf, output_type="ndarray").T
            needed = (sizes[a] + sizes[b]) / 2
        offsets = centres[a] - centres[b]
        depths = needed - np.abs(offsets)
        if not (hit := np.flatnonzero((depths > 0).all(axis=1))).size and step % 4 == 0:
            break
        axis = (depths[hit] * (0.6, 1)).argmin(axis=1)
        shift = np.where(offsets[hit, axis] < 0, -1, 1) * (0.5 * depths[hit, axis] + 0.3)
        np.add.at(centres, (a[hit], axis), shift)
        np.add.at(centres, (b[hit], axis), -shift)
    clipped: Array = np.clip(centres, sizes / 2, frame - sizes / 2)
    return clipped


def roles(found: Network, taxa: pd.Index) -> pd.DataFrame:
    """The `module` and `hub` of taxa in the network of all samples, where those are stable."""
    nodes = found.nodes.set_index("taxon").loc[taxa]
    module = nodes["module"].where(nodes["stable_module"], 0)
    return pd.DataFrame({"module": module, "hub": nodes["stable_hub"]})


def _selected_pairs(found: Network) -> list[NDArray[np.object_]]:
    """The ends of the edges in each layer, that of all samples first."""
    layers = [found.edges]
    if found.time is not None and found.time.networks:
        layers += [own.edges for own in found.time.networks.values()]
        layers += [found.time.lagged.rename(columns={"source": "taxon_a", "target": "taxon_b"})]
    layers += [own.edges for own in found.groups.values()]
    return [each.loc[each["selected"], ["taxon_a", "taxon_b"]].to_numpy() for each in layers]
