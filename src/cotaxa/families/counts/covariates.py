"""A study's covariates as a distribution: what a model needs to take new values, or draw some."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from cotaxa.arrays import Array, IntArray
from cotaxa.errors import CotaxaError, some
from cotaxa.families.composition import frozen
from cotaxa.latent.simulation.copula import covariance_of_repeats
from cotaxa.study.columns import as_labels, is_curve, parse

MOST_TERMS = 200
_SAMPLES_PER_KNOT = 60
_MOST_KNOTS = 6
_QUANTILES = (np.arange(20) + 0.5) / 20


class CovariateError(CotaxaError):
    """The samples are too few for the covariates, though a fit without them may do."""


@dataclass(frozen=True, eq=False)
class Covariate:
    """One column. Its effect is straight between `knots`, and flat beyond them.

    A category is the number of its level. Each covariate is drawn given the terms of those before
    it: a continuous one by a regression of its normal score, and any other by a regression of its
    indicators.
    """

    name: str
    levels: tuple[str, ...]
    """Empty for a number."""
    knots: Array
    quantiles: Array
    """Empty unless it is continuous."""
    slopes: Array
    """From a constant and the earlier terms, to the normal score or to each knot's chance."""
    spread: float
    """What that regression leaves of a normal score."""
    persistence: float
    """The correlation of that remainder between two samples of one subject."""

    @classmethod
    def fit(cls, column: pd.Series, earlier: Array, subjects: IntArray) -> tuple[Self, Array]:
        """The covariate of a parsed column without gaps, and `earlier` with its terms added."""
        levels = tuple(column.cat.categories) if column.dtype == "category" else ()
        values = (column.cat.codes if levels else column).to_numpy(float)
        knots, quantiles = np.unique(values), np.empty(0)
        if is_curve(column):
            quantiles = np.quantile(values, _QUANTILES)
            count = np.clip(len(values) // _SAMPLES_PER_KNOT, 2, _MOST_KNOTS)
            inner = np.quantile(values, np.linspace(0, 1, count)[1:-1])
            knots = np.unique([knots[0], *inner, knots[-1]])
        if earlier.shape[1] + len(knots) - 2 > min(len(values) / 2, MOST_TERMS):
            raise CovariateError(
                f"With {column.name!r} the covariates have too many different values for "
                f"{len(values)} samples. Merge them into fewer categories or, if the column says "
                "whose sample it is, give it as the subject."
            )
        hats = _hats(values, knots)
        outcome = (
            ndtri((column.rank().to_numpy()[:, None] - 0.5) / len(values))
            if quantiles.size
            else hats
        )
        slopes = np.linalg.pinv(earlier) @ outcome
        left = outcome - earlier @ slopes
        persistence = 0.0
        if np.bincount(subjects).max() > 1:
            shared = covariance_of_repeats(left, subjects).sum() / (left.var(axis=0).sum() + 1e-12)
            persistence = float(np.clip(shared, 0, 1))
            if pd.Series(values).groupby(subjects).nunique().max() == 1:
                persistence = 1.0
        spread = float(left.std()) if quantiles.size else 0.0
        covariate = cls(str(column.name), levels, knots, quantiles, slopes, spread, persistence)
        return covariate, np.column_stack([earlier, hats[:, 1:]])

    def terms(self, values: Array) -> Array:
        return _hats(values, self.knots)[:, 1:]

    def inherit(self, shared: Array, own: Array, rng: np.random.Generator) -> Array:
        """Samples' normals, from their subjects' and their `own`."""
        if self.quantiles.size:
            return mixed(shared, own, self.persistence)
        return np.where(rng.random(own.size) < np.sqrt(self.persistence), shared, own)

    def draw(self, earlier: Array, normals: Array) -> Array:
        expected = earlier @ self.slopes
        if self.quantiles.size:
            levels = (np.arange(self.quantiles.size) + 0.5) / self.quantiles.size
            chances = ndtr(expected[:, 0] + self.spread * normals)
            return np.asarray(np.interp(chances, levels, self.quantiles))
        below = np.maximum(expected, 0).cumsum(axis=1)
        places = (below[:, :-1] < ndtr(normals)[:, None] * below[:, -1:]).sum(axis=1)
        return np.asarray(self.knots[places])

    def values_of(self, column: pd.Series) -> Array:
        """A user's column as numbers."""
        if self.levels:
            values = pd.Index(self.levels).get_indexer(pd.Index(as_labels(column))).astype(float)
            values[values < 0] = np.nan
        else:
            numbers = parse(column.astype(object) if column.dtype == "category" else column)
            values = pd.to_numeric(numbers.astype(object), errors="coerce").to_numpy(float)
        if (wrong := np.isnan(values)).any():
            wanted = f"one of {some(self.levels, 10)}" if self.levels else "a number"
            found = some(column[wrong].astype(object).fillna("an empty cell").unique())
            raise CotaxaError(
                f"The covariate {self.name!r} has {found}. Give each sample {wanted}."
            )
        return np.asarray(values)

    def column_of(self, values: Array) -> "pd.Categorical | Array":
        if not self.levels:
            return values
        return pd.Categorical.from_codes(values.astype(int), pd.Index(self.levels), ordered=True)

    def to_dict(self) -> dict[str, Any]:
        return {name: np.asarray(value).tolist() for name, value in vars(self).items()}

    @classmethod
    def from_dict(cls, fields: dict[str, Any], earlier: int) -> Self:
        knots, quantiles, slopes = (frozen(fields[key]) for key in ("knots", "quantiles", "slopes"))
        levels, persistence = tuple(map(str, fields["levels"])), float(fields["persistence"])
        if not (
            knots.ndim == quantiles.ndim == 1
            and (np.diff(knots) > 0).all()
            and (not levels or np.array_equal(knots, np.arange(len(levels))))
            and slopes.shape == (earlier, 1 if quantiles.size else knots.size)
            and 0 <= persistence <= 1
        ):
            raise CotaxaError("a covariate's levels, knots, slopes and persistence do not agree.")
        name, spread = str(fields["name"]), float(fields["spread"])
        return cls(name, levels, knots, quantiles, slopes, spread, persistence)


def mixed(shared: Array, own: Array, persistence: Array | float) -> Array:
    """Standard normals, of whose variance the share `persistence` is the subject's."""
    return np.asarray(np.sqrt(persistence) * shared + np.sqrt(1 - persistence) * own)


def _hats(values: Array, knots: Array) -> Array:
    """The weight of each knot in linear interpolation: at a knot, its indicator."""
    return np.column_stack([np.interp(values, knots, each) for each in np.eye(len(knots))])
