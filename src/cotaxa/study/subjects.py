"""Choosing samples so that repeats of one subject never pass as independent.

`subjects` always holds one whole number for each sample, equal within a subject.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import coo_array

from cotaxa.arrays import IntArray


def number_subjects(labels: ArrayLike | None, n: int) -> IntArray:
    """A number for each of `n` samples' subject. Without labels, each is its own."""
    return np.arange(n) if labels is None else numbered(labels)


def numbered(labels: ArrayLike) -> IntArray:
    """A number from 0 for each label. A sample without one gets a number of its own.

    >>> numbered(["b", None, "b", None])
    array([0, 1, 0, 2])
    """
    codes, names = pd.factorize(np.asarray(labels, dtype=object))
    return np.asarray(np.where(codes < 0, len(names) + np.cumsum(codes < 0) - 1, codes))


def n_clusters(level: pd.Series) -> int:
    """A sample without a label is a cluster of its own."""
    return int(level.nunique() + level.isna().sum())


def is_nested(fine: IntArray, coarse: IntArray) -> bool:
    """Whether samples that share a number in `fine` always share one in `coarse`.

    >>> is_nested(np.array([0, 0, 1, 2]), np.array([0, 0, 0, 1]))
    True
    """
    of_fine = np.zeros(fine.max(initial=-1) + 1, dtype=coarse.dtype)
    of_fine[fine] = coarse
    return bool((of_fine[fine] == coarse).all())


def crossing(first: IntArray, second: IntArray) -> IntArray:
    """A number from 0 for each pair of values that occurs.

    >>> crossing(np.array([0, 1, 0, 0]), np.array([0, 0, 1, 0]))
    array([0, 1, 2, 0])
    """
    return np.asarray(pd.factorize(first * (second.max() + 1) + second)[0])


def joined(first: IntArray, second: IntArray) -> IntArray:
    """A number from 0 for each set of samples that either kind of label connects.

    >>> joined(np.array([0, 0, 1, 2]), np.array([0, 1, 1, 2]))
    array([0, 0, 0, 1])
    """
    from scipy.sparse.csgraph import connected_components  # brings all of scipy.linalg

    n = first.size
    graph = coo_array((np.ones(n), (first, n + second)), shape=(2 * n, 2 * n))
    return np.asarray(pd.factorize(connected_components(graph, directed=False)[1][first])[0])


def one_each(subjects: IntArray, rng: np.random.Generator, most: int | None = None) -> IntArray:
    """The rows of one random sample from each subject, or from `most` random subjects."""
    shuffled = rng.permutation(subjects.size)
    _, firsts = np.unique(subjects[shuffled], return_index=True)
    return np.sort(shuffled[rng.permutation(firsts)[:most]])


def deal_folds(subjects: IntArray, count: int, rng: np.random.Generator) -> IntArray:
    """Each sample's fold. Subjects are dealt out at random, whole."""
    names, codes = np.unique(subjects, return_inverse=True)
    return (rng.permutation(names.size) % count)[codes]


def thin(subjects: IntArray, most: int, rng: np.random.Generator) -> IntArray:
    """At most `most` rows, spread as evenly over the subjects as they allow."""
    shuffled = rng.permutation(subjects.size)
    turns = pd.Series(shuffled).groupby(subjects[shuffled]).cumcount().to_numpy()
    return np.sort(shuffled[np.argsort(turns, kind="stable")[:most]])


def resample(subjects: IntArray, count: int, rng: np.random.Generator) -> IntArray:
    """All rows of `count` subjects, drawn with replacement."""
    names, codes = np.unique(subjects, return_inverse=True)
    times = np.bincount(rng.integers(names.size, size=count), minlength=names.size)
    return np.repeat(np.arange(subjects.size), times[codes])
