"""Generalised least squares for samples in clusters, under a model with random intercepts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from cotaxa.arrays import Array, IntArray

NUGGET = 0.1
"""Added to each variance in a weight, so that a contrast of almost none is not trusted."""


class _Level(NamedTuple):
    labels: IntArray
    within: float
    """The factor for departures from a cluster's mean."""
    between: Array
    """The factor for each cluster's mean."""

    def apply(self, columns: Array) -> Array:
        means = means_by(self.labels, columns) * (self.between - self.within)[:, None]
        return np.asarray(self.within * columns + means[self.labels])


@dataclass(frozen=True)
class Whitening:
    levels: tuple[_Level, ...]
    noise_gain: float
    """The factor on the variance of sequencing noise. That on latent variance is 1."""

    @classmethod
    def fit(cls, standard: Array, levels: Sequence[IntArray], noise: float) -> Self:
        """Whiten each of `levels` in turn, with variance components that all taxa share.

        `noise` is the share of the variance of `standard` that is sequencing noise. A mean or a
        contrast of latent variance d gets the weight d / (d + noise)^2, which makes covariances
        most precise: two sequencings of one specimen differ by nothing that is of use.
        """
        fitted, gain, samples = [], 1.0, len(standard)
        for labels in levels:
            sizes = np.bincount(labels)
            if sizes.size in (1, samples):
                continue
            total = (standard**2).mean(axis=1).sum()
            of_means = sizes @ (means_by(labels, standard) ** 2).mean(axis=1)
            within = min((total - of_means) / (samples - sizes.size), total / samples)
            variances = within + np.append(0, sizes) * (total / samples - within)
            latent = np.maximum(variances - noise * gain, 1e-6)
            weights = latent / (latent + noise * gain + NUGGET) ** 2
            modes = np.append(samples - sizes.size, np.ones(sizes.size)) / samples
            weights *= (modes @ latent) / (modes @ (weights * latent))
            fitted.append(_Level(labels, weights[0] ** 0.5, weights[1:] ** 0.5))
            standard, gain = fitted[-1].apply(standard), gain * (modes @ weights)
        return cls(tuple(fitted), gain)

    def apply(self, columns: Array) -> Array:
        """The symmetric transform, after which a row still stands mostly for its own sample."""
        for level in self.levels:
            columns = level.apply(columns)
        return columns


def indicators(labels: IntArray) -> sparse.csr_array:
    """Labels by rows: multiplying by it adds up the rows that share a label."""
    return sparse.csr_array((np.ones(labels.size), (labels, np.arange(labels.size))))


def means_by(labels: IntArray, columns: Array) -> Array:
    """A row for each of `labels`, which are numbers from 0."""
    return np.asarray(indicators(labels) @ columns / np.bincount(labels)[:, None])
