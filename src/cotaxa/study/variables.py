"""A column of the design as regressors, and the differences that can be asked of it.

Categories have a mean for each level. Numbers and times have a natural cubic spline, written by its
heights at the knots. With a knot at every value, that too is a mean for each.
"""

from collections.abc import Mapping
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from cotaxa.arrays import Array, BoolArray, IntArray

MOST_VISITS = 12
MOST_KNOTS = 6
VALUES_PER_KNOT = 15
VALUES_PER_VISIT = 4


class Level(NamedTuple):
    """A category's level, or a time."""

    column: str
    label: str
    heights: Array
    """Its row of the variable's `basis`."""
    members: BoolArray | None
    """Its samples. A knot of a curve has none of its own."""
    time: float | None = None

    @property
    def name(self) -> str:
        return f"{self.column}[{self.label}]"

    @property
    def words(self) -> str:
        """The label, after the column's name if it is a bare number."""
        is_number = self.label.lstrip("+-").replace(".", "", 1).isdigit()
        return f"{self.column} {self.label}" if is_number else self.label


class Difference(NamedTuple):
    """A level less another, a slope, or a bend that counts only in the test of the whole."""

    column: str
    kind: Literal["levels", "slope", "bend"]
    heights: Array
    level: Level | None = None
    reference: Level | None = None
    is_pairwise: bool = False
    """Whether `reference` is another level than the first."""
    per: str = ""
    """The unit of a slope, in words."""
    spread: float = 0.5
    """The column's standard deviation in that unit. Two equal groups have a half."""


class Variable(NamedTuple):
    name: str
    basis: Array
    """Samples by levels or knots. Each row sums to 1."""
    crossed: Array
    """Levels or knots by the regressors that enter an interaction."""
    levels: list[Level]
    differences: list[Difference]


def categories(column: pd.Series) -> Variable:
    """Every pair of levels and, if they have an order, the trend over their ranks."""
    name, codes = str(column.name), column.cat.codes.to_numpy()
    rows = np.eye(len(column.cat.categories))
    levels = [
        Level(name, str(label), rows[code], codes == code)
        for code, label in enumerate(column.cat.categories)
    ]
    differences = [_between(b, a, a is not levels[0]) for a, b in combinations(levels, 2)]
    if column.cat.ordered and len(levels) > 2:
        differences.append(_slope(name, rows[codes], codes.astype(float), f"step of {name}"))
    return Variable(name, rows[codes], rows[:, 1:], levels, differences)


def numbers(column: pd.Series, subjects: IntArray) -> Variable:
    """A curve, so that a bent confounder is adjusted for. In an interaction it is a line."""
    name, values = str(column.name), column.to_numpy()
    knots, basis = _spline(values, _independent(values, subjects) // VALUES_PER_KNOT, subjects)
    differences = [_slope(name, basis, values, f"unit of {name}"), *_bends(name, basis, values)]
    return Variable(name, basis, ((knots - values.mean()) / values.std())[:, None], [], differences)


def times(
    column: pd.Series, subjects: IntArray, labels: Mapping[float, str], unit: str
) -> Variable:
    """Each visit, or each knot of a curve, against the first. Three or more also have a slope."""
    name, values = str(column.name), column.to_numpy()
    knots, basis = _spline(values, values.size // VALUES_PER_VISIT, subjects)
    rows, are_visits = np.eye(knots.size), np.isin(values, knots).all()
    levels = [
        Level(
            name, labels.get(knot, f"{knot:g}"), row, values == knot if are_visits else None, knot
        )
        for knot, row in zip(knots.tolist(), rows, strict=True)
    ]
    differences = [_between(level, levels[0], False) for level in levels[1:]]
    if knots.size > 2:
        differences.append(_slope(name, basis, values, unit or f"unit of {name}"))
        differences += _bends(name, basis, values)
    return Variable(name, basis, rows[:, 1:], levels, differences)


def _independent(values: Array, subjects: IntArray) -> int:
    """A value that stays the same in a subject's samples counts once."""
    return int(np.unique([subjects, values], axis=1).shape[1])


def _spline(values: Array, affordable: int, subjects: IntArray) -> tuple[Array, Array]:
    """Knots at all the values if they are few and `affordable`, or else at quantiles."""
    from scipy.interpolate import CubicSpline  # slow to import

    knots = np.unique(values)
    if knots.size > min(affordable, MOST_VISITS):
        count = np.clip(_independent(values, subjects) // VALUES_PER_KNOT, 2, MOST_KNOTS)
        knots = np.unique(np.quantile(values, np.linspace(0, 1, count), method="nearest"))
    return knots, CubicSpline(knots, np.eye(knots.size), bc_type="natural")(values)


def _between(level: Level, reference: Level, is_pairwise: bool) -> Difference:
    heights = level.heights - reference.heights
    return Difference(level.column, "levels", heights, level, reference, is_pairwise)


def _slope(name: str, basis: Array, values: Array, per: str) -> Difference:
    """Of the straight line that is nearest to the curve at the samples."""
    centred = values - values.mean()
    heights = centred @ basis / (centred @ centred)
    return Difference(name, "slope", heights, per=per, spread=float(values.std()))


def _bends(name: str, basis: Array, values: Array) -> list[Difference]:
    """The curve's quadratic and cubic parts, in the ranks of the values."""
    ranks = pd.Series(values).rank(pct=True).to_numpy()
    polynomials = np.linalg.qr(np.vander(ranks, min(basis.shape[1], 4), increasing=True))[0]
    return [
        Difference(name, "bend", each @ basis / np.abs(each).sum() * 2)
        for each in polynomials.T[2:]
    ]
