"""Whether samples that share a label are alike, beyond all that is known of the design.

This is the score test of a variance component, pooled over taxa, in the stratum in which a nested
analysis of variance would make it: cages are compared through the means of their mice, and plates
within the people whose samples they share.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import betaincc

from cotaxa.arrays import Array, IntArray
from cotaxa.study.subjects import is_nested

MOSTLY = 0.8
"""A level holds a label if this share of the samples have their cluster's commonest one."""


class Likeness(NamedTuple):
    share: float = 0.0
    """Of the variance in its stratum: the intraclass correlation, averaged over taxa."""
    p: float = 1.0
    gain: float = 0.0
    """The deviance that a random intercept for the label saves, for each taxon."""


class Strata:
    """`terms` are regressors, and each of `levels` numbers the samples' clusters."""

    def __init__(self, profiles: Array, terms: Array, levels: Sequence[IntArray] = ()) -> None:
        self.terms, basis = terms - terms.mean(axis=0), orthonormal(terms)
        self.residuals: Array = profiles - basis @ (basis.T @ profiles)
        numbered = (pd.factorize(level)[0] for level in levels)
        self.levels = [np.arange(len(profiles)), *sorted(numbered, key=lambda level: -level.max())]
        self._strata: dict[tuple[int, int | None], _Stratum] = {}

    def likeness(self, labels: IntArray) -> Likeness:
        stratum, labels = self._stratum_of(labels)
        return stratum.likeness(labels)

    def _stratum_of(self, labels: IntArray) -> tuple["_Stratum", IntArray]:
        """Rows are the coarsest level that holds `labels`, taken within a coarser one.

        That is the finest of which `labels` are parts, or else the next.
        """
        rows, held = 0, labels
        for place, level in enumerate(self.levels[1:], 1):
            if (own := commonest(labels, level)) is not None:
                rows, held = place, own
        coarser = range(rows + 1, len(self.levels))
        parents = (place for place in coarser if is_nested(labels, self.levels[place]))
        within = next(chain(parents, coarser), None)
        if (rows, within) not in self._strata:
            blocks = np.zeros_like(labels) if within is None else self.levels[within]
            self._strata[rows, within] = self._stratum(self.levels[rows], blocks)
        return self._strata[rows, within], held

    def _stratum(self, level: IntArray, blocks: IntArray) -> "_Stratum":
        sizes = np.bincount(level)[:, None]
        residuals, terms = (members(level) @ each / sizes for each in (self.residuals, self.terms))
        is_between = 2 * (sizes * terms**2).sum(axis=0) > (self.terms**2).sum(axis=0)
        blocks = pd.factorize(blocks[np.unique(level, return_index=True)[1]])[0]
        unit = sparse.csr_array(members(blocks) / np.sqrt(np.bincount(blocks))[:, None])
        residuals, terms = (
            each - unit.T @ (unit @ each) for each in (residuals, terms[:, is_between])
        )
        basis = orthonormal(terms, intercept=False)
        residuals -= basis @ (basis.T @ residuals)
        spread = residuals.std(axis=0)
        residuals = residuals[:, spread > 1e-8] / spread[spread > 1e-8]
        return _Stratum(residuals, basis, unit, float(((residuals.T @ residuals) ** 2).sum()))


@dataclass(frozen=True)
class _Stratum:
    residuals: Array
    """Each column has variance 1, and is orthogonal to `basis` and `blocks`."""
    basis: Array
    blocks: sparse.csr_array
    """An indicator of length 1 in each row."""
    squares: float
    """The sum of squares of all products of two rows."""

    def likeness(self, labels: IntArray) -> Likeness:
        """The sum of products within labels, against its mean and variance over all rotations."""
        z = members(labels)
        free = len(labels) - self.basis.shape[1] - self.blocks.shape[0]
        trace, squares = self._traces(z)
        spread = squares - trace**2 / max(free, 1)
        total = float(self.residuals.size)
        if free < 2 or trace < 1e-6 or spread < 1e-6 * squares or not total:
            return Likeness()
        observed, expected = ((z @ self.residuals) ** 2).sum(), trace * total / free
        between = (observed - expected) / spread
        if between <= 0:
            return Likeness()
        within = max((total - between * trace) / free, 1e-3 * between)
        variance = 2 * spread * (self.squares - total**2 / free) / ((free - 1) * (free + 2))
        size = squares / trace
        mean, top = expected / (size * total), size * total
        weight = mean * (1 - mean) * top**2 / max(variance, 1e-12) - 1
        p = betaincc(mean * weight, (1 - mean) * weight, min(observed / top, 1))
        gain = free * np.log(total / free / within) - trace / size * np.log1p(
            size * between / within
        )
        return Likeness(float(between / (between + within)), float(p) if weight > 0 else 1.0, gain)

    def _traces(self, z: sparse.csr_array) -> tuple[float, float]:
        """Of Z'PZ and of its square, where P takes out the blocks and the basis."""
        sizes, a, c = np.asarray(z.sum(axis=1)), z @ self.basis, z @ self.blocks.T
        taken = (a**2).sum(axis=1) + c.power(2).sum(axis=1)
        smaller = c.T @ c if c.shape[1] < c.shape[0] else c @ c.T
        products = ((a.T @ a) ** 2).sum() + 2 * ((c.T @ a) ** 2).sum() + smaller.power(2).sum()
        return float((sizes - taken).sum()), float(sizes @ (sizes - 2 * taken) + products)


def members(labels: IntArray) -> sparse.csr_array:
    """A row for each label, with 1 for each of its samples."""
    return sparse.csr_array((np.ones(labels.size), (labels, np.arange(labels.size))))


def commonest(labels: IntArray, level: IntArray, share: float = MOSTLY) -> IntArray | None:
    """Each cluster's commonest label, if this `share` of the samples have that one."""
    width = labels.max() + 1
    cells, sizes = np.unique(level * width + labels, return_counts=True)
    order = np.lexsort((-sizes, cells // width))
    firsts = order[np.unique(cells[order] // width, return_index=True)[1]]
    return cells[firsts] % width if sizes[firsts].sum() >= share * labels.size else None


def orthonormal(terms: Array, *, intercept: bool = True) -> Array:
    """A basis of the columns' span."""
    if intercept:
        terms = np.column_stack([np.ones(len(terms)), terms])
    values, vectors = np.linalg.eigh(terms.T @ terms)
    kept = values > 1e-9 * values.max(initial=1)
    return np.asarray(terms @ (vectors[:, kept] / np.sqrt(values[kept])))
