"""Samples put in order of subject and time, and the course in time that subjects share."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from cotaxa.arrays import Array, BoolArray, IntArray
from cotaxa.latent.whitening import means_by

VISITS_PER_KNOT = 20
VISITS_PER_KNOT_OF_ONE = 60
"""In a single series, where no other subject tells a trend from drift."""
MOST_KNOTS = 30
KNOTS_OF_A_GROUP = 4
CROWDED = 3


@dataclass(frozen=True)
class Visits:
    """The distinct times of each subject, in order. Samples of one time make one visit."""

    subjects: IntArray
    times: Array
    of_sample: IntArray
    """Each sample's visit."""

    @classmethod
    def of(cls, subjects: IntArray, times: Array) -> Self:
        """
        >>> visits = Visits.of(np.array([1, 0, 0, 0, 1]), np.array([0.0, 14, 7, 14, 7]))
        >>> visits.of_sample.tolist(), visits.lag, visits.gaps.tolist()
        ([2, 1, 0, 1, 3], 7.0, [inf, 1.0, inf, 1.0])
        """
        keys, of_sample = np.unique(np.column_stack([subjects, times]), axis=0, return_inverse=True)
        return cls(np.unique(keys[:, 0], return_inverse=True)[1], keys[:, 1], of_sample.ravel())

    @cached_property
    def follows(self) -> BoolArray:
        """Which visits are not their subject's first."""
        return np.asarray(np.diff(self.subjects, prepend=-1) == 0)

    @cached_property
    def sizes(self) -> IntArray:
        """Each subject's number of visits."""
        return np.bincount(self.subjects)

    @cached_property
    def lag(self) -> float:
        """The median time from one visit to the next."""
        steps = np.diff(self.times)[self.follows[1:]]
        return float(np.quantile(steps, 0.5, method="lower")) if steps.size else np.nan

    @cached_property
    def gaps(self) -> Array:
        """The time since the visit before, in lags. Infinite for a subject's first."""
        return np.where(self.follows, np.diff(self.times, prepend=0) / self.lag, np.inf)

    @cached_property
    def elapsed(self) -> Array:
        """The time since the subject's first visit."""
        return np.asarray(self.times - self.times[~self.follows][self.subjects])

    @property
    def sequence(self) -> IntArray:
        """A rising number for each visit, which leaps from one subject to the next."""
        return np.arange(self.times.size) + self.times.size * self.subjects

    @property
    def crowded(self) -> bool:
        """Whether one series has so many samples at each time that it may hold several subjects."""
        return self.sizes.size == 1 and self.of_sample.size >= CROWDED * self.times.size

    def pool(self, columns: Array) -> Array:
        """From a row for each sample, to the mean of each visit."""
        return means_by(self.of_sample, columns)

    def centred(self, columns: Array) -> Array:
        """Less each subject's mean."""
        return np.asarray(columns - means_by(self.subjects, columns)[self.subjects])

    def steps_left(self, design: Array) -> int:
        """The degrees of freedom within subjects that a regression on `design` leaves."""
        return int(self.follows.sum() - np.linalg.matrix_rank(self.centred(design), tol=1e-8))

    def trend(self, groups: IntArray) -> Array:
        """Regressors for a piecewise linear course in time, with a coarser one for each group.

        Where subjects start at different times, they may share a course in the time since then.
        """
        per_knot = max(VISITS_PER_KNOT, VISITS_PER_KNOT_OF_ONE / self.sizes.size)
        knots = min(self.times.size / per_knot, MOST_KNOTS)
        clocks = [self.times]
        if np.ptp(self.times[~self.follows]) > self.lag and np.unique(self.times).size > knots:
            clocks.append(self.elapsed)
        columns = [linear_spline(clock, int(knots / len(clocks))) for clock in clocks]
        for group in np.flatnonzero(np.bincount(groups) >= VISITS_PER_KNOT * KNOTS_OF_A_GROUP / 2)[
            1:
        ]:
            columns.append(linear_spline(clocks[-1], KNOTS_OF_A_GROUP) * (groups == group)[:, None])
        return np.column_stack(columns)


def linear_spline(times: Array, knots: int) -> Array:
    """Hat functions at quantiles of `times`, or at every time if there are no more than `knots`."""
    from scipy.interpolate import BSpline  # slow to import

    at = np.unique(times)
    if at.size < 2:
        return np.ones((times.size, 1))
    if at.size > knots:
        at = np.unique(np.quantile(times, np.linspace(0, 1, max(knots, 2))))
    return np.asarray(BSpline.design_matrix(times, np.pad(at, 1, "edge"), 1).toarray())


def series_of(subject: pd.Series | None, samples: int) -> IntArray:
    """A number for each sample's series: its subject's, or one for all if there are no subjects."""
    if subject is None:
        return np.zeros(samples, np.int64)
    codes = subject.cat.codes.to_numpy(np.int64)
    return np.asarray(np.where(codes < 0, codes.max() + np.cumsum(codes < 0), codes))
