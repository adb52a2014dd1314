"""Repeats that nobody declared: the column that marks them, or the sets that they form."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cotaxa.arrays import Array, BoolArray, IntArray
from cotaxa.latent.relatives import Components, find_links, profiles, repeated_subjects
from cotaxa.latent.scores import as_reads, latent_scores
from cotaxa.latent.whitening import indicators
from cotaxa.study.columns import as_labels
from cotaxa.study.subjects import number_subjects

FEWEST_SAMPLES = 16
FEWEST_TAXA = 5
MOST_TAXA = 200
FEWEST_SUBJECTS = 8
LEAST_CORRELATION = 0.1
LEAST_Z = 5
"""Samples of one subject must correlate by at least so much, and so many standard errors."""


class Agreement(NamedTuple):
    """How alike the samples are that share a label."""

    correlation: float
    z: float
    deviance: float
    """What a random intercept for the label saves, for each taxon."""

    @property
    def is_plain(self) -> bool:
        return self.correlation >= LEAST_CORRELATION and self.z >= LEAST_Z


def find_subject(counts: pd.DataFrame, metadata: pd.DataFrame) -> str | None:
    """The column of `metadata` that plainly marks repeated samples, whatever it is called.

    It has more labels than samples to a label, which a batch has not, and the samples that share
    one are alike beyond the table's main gradients. Of nested columns, such as specimen and person,
    the widest that still matters is taken.
    """
    labels = {
        str(name): number_subjects(as_labels(column), len(column))
        for name, column in metadata.reindex(counts.index).items()
        if _could_mark_subjects(column)
    }
    scored = _scores(counts) if labels else None
    if scored is None:
        return None
    rows, components = scored
    labels = {name: number_subjects(codes[rows], rows.sum()) for name, codes in labels.items()}

    def agreement(name: str, within: str | None = None) -> Agreement:
        samples, codes = profiles(components.without(labels[name].max() // 4)), labels[name]
        if within is not None:  # one sample of each of its labels
            firsts = np.unique(labels[within], return_index=True)[1]
            samples, codes = samples[firsts], codes[firsts]
        return _agreement(samples, codes)

    plain = {name: found for name in labels if (found := agreement(name)).is_plain}
    if not plain:
        return None
    best = max(plain, key=lambda name: plain[name].deviance)
    for name in sorted(plain, key=lambda name: -labels[name].max()):
        units = np.unique([labels[best], labels[name]], axis=1).shape[1]
        nested = labels[name].max() < labels[best].max() and units <= 1.02 * labels[best].max() + 1
        if nested and agreement(name, within=best).is_plain:
            best = name
    return best


def infer_subjects(counts: pd.DataFrame | ArrayLike) -> IntArray:
    """A number from 0 for each sample, equal within each set of samples that look like repeats.

    Unless many samples have a relative, each is its own subject.
    """
    subjects = np.arange(len(np.asarray(counts)))
    if (scored := _scores(counts)) is None:
        return subjects
    rows, components = scored
    clusters = repeated_subjects(find_links(components.rest()))
    if clusters.max() + 1 < FEWEST_SUBJECTS:
        return subjects
    subjects[rows] = subjects.size + clusters
    return number_subjects(subjects, subjects.size)


def _could_mark_subjects(column: pd.Series) -> bool:
    sizes = as_labels(column).value_counts()
    numbers = pd.to_numeric(sizes.index.to_series(), errors="coerce").astype("float64")
    measured = numbers.notna().mean() > 0.9 and (numbers % 1 > 0).any()
    many = len(sizes) >= max(FEWEST_SUBJECTS, np.sqrt(sizes.sum()))
    return bool(many and not measured and (sizes - 1).sum() >= FEWEST_SUBJECTS)


def _scores(counts: pd.DataFrame | ArrayLike) -> tuple[BoolArray, Components] | None:
    """The samples that have reads of the commoner taxa, and their scores, if there are enough."""
    values = np.asarray(counts, dtype=np.float64)
    prevalence = (values > 0).mean(axis=0) * (np.ptp(values, axis=0) > 0)
    common = np.argsort(-prevalence, kind="stable")[: min(MOST_TAXA, (prevalence >= 0.05).sum())]
    rows = np.asarray(values[:, common].any(axis=1))
    if common.size < FEWEST_TAXA or rows.sum() < FEWEST_SAMPLES:
        return None
    return rows, Components.of(latent_scores(as_reads(values[rows])[:, common]).values)


def _agreement(samples: Array, codes: IntArray) -> Agreement:
    """Each label counts as its number of repeats, so that one large label does not decide."""
    sizes = np.bincount(codes)
    products = ((indicators(codes) @ samples) ** 2).sum(axis=1) - sizes
    sizes, products = sizes[sizes > 1], products[sizes > 1]
    if sizes.size < FEWEST_SUBJECTS / 2:
        return Agreement(0, 0, 0)
    repeats = sizes - 1
    r = float(np.clip((products / sizes).sum() / repeats.sum(), 0, 0.999))
    chance = ((samples.T @ samples) ** 2).sum() / len(samples) ** 2  # the variance of a pair's r
    error = np.sqrt(chance * (2 * repeats / sizes).sum()) / repeats.sum()
    deviance = -(np.log1p(repeats * r) + repeats * np.log1p(-r)).sum()
    return Agreement(r, float(r / error), float(deviance))
