"""For each taxon, the leading components of all the other taxa, and their scale.

Taxon j's components lie in the span of a few columns: j itself, the leading axes of the whole
table, and the other taxa weighted by their correlation with j. The first and the last serve to take
j out of the axes. So no taxon needs an eigendecomposition of its own.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from cotaxa.arrays import Array, IntArray

MOST_COMPONENTS = 24
LEAST_UNIQUENESS = 0.05


class Components(NamedTuple):
    """All are weights on the standardised taxa."""

    axes: Array
    """Taxa by shared columns: the table's leading components, then each table's scale."""
    correlates: Array
    """Row j is the last of taxon j's columns."""
    mixing: Array
    """Taxa by columns by components, whose standard deviation is `common`. The scales come last."""
    common: Array
    """Taxa by components: the share of variance that correlations make, over its largest."""
    prominence: Array
    """From 0 to 1, how far each component stands above the limit for noise."""

    @classmethod
    def of(cls, correlation: Array, axes: Array, samples: float, scale: Array, number: int) -> Self:
        """So many components, from the principal `axes` of `correlation`, the largest first.

        `scale` is taxa by tables: how far an error of each table's scale moves each taxon.
        """
        taxa, tables = scale.shape
        weights, axes, prominence = _factor_axes(correlation, axes[:, : number + 2], samples)
        correlates = np.multiply(correlation, weights, dtype=np.float32)
        np.fill_diagonal(correlates, 0)
        shared = np.column_stack([axes, scale * weights[:, None]])
        size, own = shared.shape[1], np.arange(taxa)[:, None]
        found = cls(shared, correlates, np.empty(0), np.empty(0), prominence[:number])
        # From the columns to what is left of the shared ones without j, and the correlates.
        without = np.concatenate(
            [np.pad(-shared, ((0, 0), (0, 1)))[:, None], np.tile(np.eye(size + 1), (taxa, 1, 1))], 1
        )
        covariance, metric, independent = (
            without.mT @ Products.of(*each, found).blocks(found.columns(own)) @ without
            for each in (
                (correlation, correlates @ correlation),
                (np.diag(1 / weights), correlates / weights),
                (np.eye(taxa), correlates.astype(np.float64)),
            )
        )
        # Rayleigh and Ritz's method, within the axes and the correlates.
        ritz, scales = np.r_[: size - tables, size], np.arange(size - tables, size)
        metric = metric[:, ritz][:, :, ritz] + 1e-9 * np.eye(ritz.size)
        root = np.linalg.inv(np.linalg.cholesky(metric))
        turn = root.mT @ np.linalg.eigh(root @ covariance[:, ritz][:, :, ritz] @ root.mT)[1]
        mixing = np.zeros((taxa, size + 1, number + tables))
        mixing[:, ritz, :number] = turn[..., ::-1][..., :number]
        mixing[:, scales, number + np.arange(tables)] = 1
        mixing /= np.sqrt(np.abs((mixing * (covariance @ mixing)).sum(axis=1)) + 1e-9)[:, None]
        # What is left of a pair without one taxon is just the other, and no component.
        common = np.maximum(1 - (mixing * (independent @ mixing)).sum(axis=1)[:, :number], 1e-3)
        common /= common.max(axis=0)
        mixing[..., :number] *= common[:, None]
        return found._replace(mixing=without @ mixing, common=common)

    @property
    def number(self) -> int:
        """Of components, without the scales."""
        return self.prominence.size

    def among(self, taxa: IntArray) -> Self:
        """The same weights, for a table that has only these taxa."""
        correlates = self.correlates[np.ix_(taxa, taxa)]
        return self._replace(
            axes=self.axes[taxa],
            correlates=correlates,
            mixing=self.mixing[taxa],
            common=self.common[taxa],
        )

    def columns(self, chosen: IntArray) -> IntArray:
        """For each taxon, the rows of `Products` of its `chosen` taxa and its other columns."""
        taxa, size = self.axes.shape
        shared = np.tile(taxa + np.arange(size), (taxa, 1))
        return np.column_stack([chosen, shared, taxa + size + np.arange(taxa)])


class Products(NamedTuple):
    """The products u' M v of a symmetric matrix with the taxa, the axes and the correlates."""

    rows: Array
    """Of all three with the taxa and the axes."""
    corner: Array
    """Of each taxon's correlates with themselves."""

    @classmethod
    def of(cls, matrix: Array, last: Array, components: Components) -> Self:
        """`last` is the correlates times the `matrix`."""
        axes, correlates = (each.astype(matrix.dtype, copy=False) for each in components[:2])
        blocks = [[each, each @ axes] for each in (matrix, axes.T @ matrix, last)]
        return cls(np.block(blocks), np.vecdot(last, correlates))

    def blocks(self, columns: IntArray) -> Array:
        """For each taxon, the products among its `columns`."""
        blocks = np.empty((*columns.shape, columns.shape[1]))
        blocks[:, :, :-1] = self.rows[columns[:, :, None], columns[:, None, :-1]]
        blocks[:, :-1, -1], blocks[:, -1, -1] = blocks[:, -1, :-1], self.corner
        return blocks


def component_count(taxa: int, samples: float) -> int:
    """Enough for any structure that the table can show. Those of no use are shrunk to nothing."""
    return min(taxa // 5, int(math.sqrt(samples)), MOST_COMPONENTS)


def noise_limit(taxa: int, samples: float) -> float:
    """The largest eigenvalue of the correlations of independent taxa (Marchenko and Pastur)."""
    return (1 + math.sqrt(taxa / samples)) ** 2


def _factor_axes(correlation: Array, axes: Array, samples: float) -> tuple[Array, Array, Array]:
    """Each taxon's weight 1 / uniqueness, and the axes of that factor model with their prominence.

    So weighted, the components are sufficient for the factors (Rao's canonical factor analysis).
    A factor counts as far as it stands above the limit for noise.
    """
    limit = noise_limit(len(correlation), samples)
    uniqueness = np.ones((len(correlation), 1))
    for _ in range(6):
        root = uniqueness**-0.5
        for _ in range(2):
            axes = np.linalg.qr(root * (correlation @ (root * axes)))[0]
        variances, turn = np.linalg.eigh((root * axes).T @ correlation @ (root * axes))
        axes, variances = axes @ turn[:, ::-1], np.maximum(variances[::-1, None], limit)
        prominence = 1 - (limit / variances) ** 2
        common = (axes / root) ** 2 @ ((variances - 1) * prominence)
        uniqueness = np.maximum(1 - common, LEAST_UNIQUENESS)
    return root[:, 0] ** 2, root * axes, prominence[:, 0]
