"""Numbers so far from the rest of their column that they alone would set its slope."""

import numpy as np
import pandas as pd

from cotaxa.arrays import BoolArray, IntArray

TIMES_AS_FAR = 4
"""At least. A stray then has 16 times the leverage of any other sample."""
MOST_STRAYS = 0.2
"""As a share of the values that differ from the median."""
MOST_PLANNED = 20
"""Visits or doses."""


def find_strays(values: pd.Series, subjects: IntArray) -> BoolArray:
    """The values that lie several times as far from the median as all others.

    The step out to them must be larger the longer the others' tail is, or a skewed column would
    lose its top. k of them must on average lie k such steps out, or a second population would be
    taken. A value counts once for each subject that has it.

    >>> ph = pd.Series([6.1, 6.5, 65, 7.2, 5.8, 6.9, 7.4, 6.3])
    >>> ph[find_strays(ph, np.arange(8))].tolist()
    [65.0]
    """
    seen = pd.DataFrame({"value": values.to_numpy(), "by": subjects}).dropna().drop_duplicates()
    if seen["value"].nunique() < 3:
        return np.zeros(len(values), dtype=bool)
    middle, counts = seen["value"].median(), seen["value"].value_counts()
    distances = np.sort(np.abs(seen["value"].to_numpy() - middle))[::-1]
    distances = distances[distances > 0]
    k = np.arange(1, int(MOST_STRAYS * distances.size) + 1)
    edge = distances[k] * np.maximum(TIMES_AS_FAR, 2 * np.sqrt(distances[k] / np.median(distances)))
    is_apart = (distances[k - 1] > edge) & (distances.cumsum()[k - 1] / k > k * edge)
    is_far = (values - middle).abs() > edge[is_apart].min(initial=np.inf)
    if len(counts) <= MOST_PLANNED and counts.median() > 1:  # such as a late visit or a top dose
        is_far &= values.map(counts) < max(2, counts.median() / 2)
    return np.asarray(is_far, dtype=bool)
