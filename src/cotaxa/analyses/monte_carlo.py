"""The p-value of a Monte Carlo test, and when the test may stop."""

from collections.abc import Iterator

import numpy as np
from scipy.special import bdtr, bdtrc

from cotaxa.arrays import Array

LEVEL = 0.05
FIRST_LOOK = 39
RISK = 0.001
"""The most that one early look can add to the level, or take from the power."""


def looks(repeats: int) -> Iterator[int]:
    """The numbers of replicates after which the verdict is looked at.

    >>> list(looks(999))
    [39, 99, 199, 399, 799, 999]
    """
    look = FIRST_LOOK
    while look < repeats:
        yield look
        look = max(99, 2 * look + 1)
    yield repeats


def settled(exceeding: int, replicates: int) -> bool:
    """Whether so few, or so many, extreme replicates rule out a true p-value of `LEVEL`.

    >>> settled(8, 39), settled(0, 39), settled(0, 199), settled(10, 199)
    (True, False, True, False)
    """
    tails = bdtr(exceeding, replicates, LEVEL), bdtrc(exceeding - 1, replicates, LEVEL)
    return bool(min(tails) < RISK)


def tail_share(values: Array | float, null: Array) -> Array:
    """(b + 1) / (m + 1), where b of the m values in `null` are at least as large.

    >>> tail_share(np.array([0.0, 2.0, 9.0]), np.array([1.0, 2.0, 3.0]))
    array([1.  , 0.75, 0.25])
    """
    return np.asarray((null.size - np.searchsorted(np.sort(null), values) + 1) / (null.size + 1))
