"""Quantile functions as cubics in the normal score, for drawing quickly."""

import numpy as np

from cotaxa.arrays import Array

STEP = 5 / 32
_MOST_CURVATURE = 0.03
"""A cubic whose highest term is a greater share of its rise is not trusted."""


def knots(reach: float) -> Array:
    """Evenly spaced scores that cover -`reach` to `reach`."""
    count = int(np.ceil(reach / STEP))
    return STEP * np.arange(-count, count + 1, dtype=float)


class QuantileTable:
    """Hermite interpolation of several columns, from their values and slopes at `scores`.

    It gives NaN beyond the scores, and where a function curves too sharply to be interpolated.
    """

    def __init__(self, scores: Array, values: Array, slopes: Array) -> None:
        rise, left, right = np.diff(values, axis=0), STEP * slopes[:-1], STEP * slopes[1:]
        cubic, square = left + right - 2 * rise, 3 * rise - 2 * left - right
        smooth = (np.abs(cubic) <= _MOST_CURVATURE * rise) & (
            np.abs(square) <= 10 * _MOST_CURVATURE * rise
        )
        padded = np.full((4, len(scores) + 1, values.shape[1]), np.nan)
        padded[:, 1:-1] = cubic, square, left, np.where(smooth, values[:-1], np.nan)
        self._start, self._cells = scores[0] - STEP, len(scores) + 1
        self._powers = padded.transpose(0, 2, 1).reshape(4, -1)

    def __call__(self, z: Array) -> Array:
        offset = ((z - self._start) / STEP).clip(0, self._cells - 1)
        cell = offset.astype(np.intp)
        offset -= cell
        cell += np.arange(z.shape[1]) * self._cells
        values: Array = self._powers[0].take(cell)
        for coefficient in self._powers[1:]:
            values *= offset
            values += coefficient.take(cell)
        return values
