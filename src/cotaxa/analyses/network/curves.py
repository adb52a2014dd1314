"""The paths of a figure's edges. One that passed through another taxon's dot would read as two."""

import numpy as np
from scipy.spatial.distance import cdist

from cotaxa.arrays import Array, IntArray

STEPS = np.linspace(0, 1, 80)[:, None]
BENDS = (0, 8, -8, 16, -16, 26, -26, 38, -38, 54, -54)
"""How far an edge's middle may be moved aside, in points, in the order in which they are tried."""
MOST_DOTS = 300
"""Among more, no curve finds a clear way."""
GAP = 4.0
SHALLOWEST = 12.0


def around(centres: Array, radii: Array, ends: IntArray) -> Array:
    """For each pair of `ends`, the least bent curve that clears the other dots, or comes closest.

    No curve leaves the box that the dots span by more than the smallest bend.
    """
    paths = np.empty((len(ends), len(STEPS), 2))
    low, high = centres.min(axis=0) - BENDS[1], centres.max(axis=0) + BENDS[1]
    for row, pair in enumerate(ends):
        start, end = centres[pair]
        aside = (end - start)[::-1] * (1, -1) / np.linalg.norm(end - start)
        others, sizes = np.delete(centres, pair, axis=0), np.delete(radii, pair)
        widest = -np.inf
        for bend in BENDS if len(centres) <= MOST_DOTS else BENDS[:1]:
            path = start + STEPS * (end - start) + 4 * STEPS * (1 - STEPS) * bend * aside
            gap = (cdist(path, others) - sizes).min(initial=np.inf)
            if gap > widest and ((low <= path) & (path <= high)).all():
                paths[row], widest = path, gap
            if widest >= GAP:
                break
    return paths


def chords(centres: Array, middle: Array, ends: IntArray) -> Array:
    """Curves between dots on a ring. They start and end toward its `middle`, and stay inside."""
    start, end = (centres[each][:, None] - middle for each in ends.T)
    depth = np.maximum(0.4 * np.linalg.norm(end - start, axis=2, keepdims=True), SHALLOWEST)
    kept = 1 - depth / np.linalg.norm(centres[0] - middle)
    rest = 1 - STEPS
    from_start = start * rest**2 * (rest + 3 * STEPS * kept)
    return np.asarray(middle + from_start + end * STEPS**2 * (STEPS + 3 * rest * kept))
