"""The levels of grouping of a regression, and the variance that each adds."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd
from scipy import sparse

from cotaxa.arrays import Array, IntArray
from cotaxa.study.design import Design
from cotaxa.study.subjects import number_subjects

FEW_CLUSTERS = 5
STRETCHES = 12
LARGEST_RATIO = 20


def levels_of(design: Design) -> list[IntArray]:
    """Each sample's cluster at each distinct level, coarsest first.

    Neighbours in a long series are alike. With few subjects or none, the stretches of each series
    are therefore one more level, and drift is not taken for a trend.
    """
    n = len(design.samples)
    levels = [number_subjects(column, n) for _, column in design.clusters.items()]
    series = design.subjects * (design.subject is not None)
    if design.time is not None and series.max() + 1 < FEW_CLUSTERS:
        times = pd.Series(design.time.to_numpy()).groupby(series)
        if times.nunique().sum() > max(n / 2, STRETCHES * times.ngroups):
            stretch = np.ceil(times.rank(pct=True) * STRETCHES)
            levels.append(number_subjects(series * (STRETCHES + 1) + stretch, n))
    distinct = {pd.factorize(each)[0].tobytes(): each for each in levels if 0 < each.max() < n - 1}
    return sorted(distinct.values(), key=np.max)


def indicators(labels: IntArray, weights: Array | None = None) -> sparse.csc_array:
    """Clusters by samples: each sample's weight, or 1, in the row of its cluster."""
    values = np.ones(labels.size) if weights is None else weights
    return sparse.csc_array((values, labels, np.arange(labels.size + 1)))


def variance_ratios(levels: Sequence[IntArray], basis: Array, values: Array) -> Array:
    """Each level's variance over the residual one, for the average response.

    These are moment estimates. With M the projection away from the orthonormal `basis`, the squares
    of a level's residual sums Z_k' M y have the mean sum_l s_l |Z_k' M Z_l|^2.
    """
    from scipy.optimize import nnls  # slow to import

    if not levels:
        return np.empty(0)
    residuals = values - basis @ (basis.T @ values)
    residuals /= np.sqrt(np.vecdot(residuals.T, residuals.T)) + 1e-9
    every = [*levels, np.arange(len(basis))]
    sums = [indicators(each) for each in every]
    means = [indicators(each, np.bincount(each)[each] ** -0.5) for each in every]
    expected = []
    for left, right in product(means, sums):
        cross, a, b = left @ right.T, left @ basis, right @ basis
        low_rank = np.vdot(a.T @ a, b.T @ b) - 2 * np.vdot(a, cross @ b)
        expected.append(cross.power(2).sum() + low_rank)
    observed = [((each @ residuals) ** 2).sum() for each in means]
    variances = nnls(np.reshape(expected, (len(every), -1)), observed)[0]
    return np.asarray(variances[:-1] / max(variances[-1], variances.sum() / LARGEST_RATIO, 1e-300))
