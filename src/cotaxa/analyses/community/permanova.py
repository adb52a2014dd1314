"""PERMANOVA whose null rearranges whole independent units. docs/methods/community.md derives it."""

from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np
import pandas as pd
from scipy.linalg import orth

from cotaxa.analyses.community.distances import Gower, quadratic_forms, times
from cotaxa.analyses.regression.levels import indicators, levels_of
from cotaxa.arrays import Array, IntArray
from cotaxa.study.design import Design
from cotaxa.study.subjects import is_nested
from cotaxa.study.terms import Terms

Term = tuple[str, ...]

ENOUGH_CLUSTERS = 10
"""Fewer give under 512 distinct sets of signs."""
_CELLS = 2**22
_TINY = 1e-8


def tested_terms(terms: Terms) -> list[Term]:
    return [term for term in terms.places if term and term[0] not in terms.unreported]


def explained(matrix: Gower, terms: Terms) -> pd.DataFrame:
    """Each term's degrees of freedom and R², given all terms that do not contain it.

    A column of numbers is a straight line here, as in vegan's `adonis2`.
    """
    total, rows = matrix.trace(dtype=np.float64), {}
    for term in tested_terms(terms):
        others = orth(np.hstack([_lines(terms, other) for other in _beside(terms, term)]))
        own = _beyond(others, _lines(terms, term))
        share = np.vdot(own, times(matrix, own)) / total if own.size and total > 0 else np.nan
        rows[":".join(term)] = own.shape[1], max(share, 0)
    return pd.DataFrame.from_dict(rows, orient="index", columns=["freedom", "r2"])


def p_values(
    matrix: Gower, terms: Terms, design: Design, count: int, rng: np.random.Generator
) -> pd.DataFrame:
    """For each term: `p` for its centroids, `dispersion_p` for the spread about them, the `units`
    that were rearranged, and the `least_p` that so many allow."""
    spread, rows = _spread(matrix, orth(terms.additive)), {}
    for term in tested_terms(terms):
        others = orth(np.hstack([terms.matrix[:, terms.places[t]] for t in _beside(terms, term)]))
        own, levels = _beyond(others, _lines(terms, term)), _levels(terms, term, design)
        if not own.size or others.shape[1] + own.shape[1] >= len(own):
            continue
        bases = _orthonormal(_rearranged(own, levels, count, rng), others)
        sums = np.hstack([_sums_of_squares(each, own, matrix, spread) for each in bases])
        seen = _sums_of_squares(own[:, None], own, matrix, spread)
        p, dispersion, least = (1 + (sums >= seen * (1 - 1e-4)).sum(axis=1)) / (1 + count)
        rows[":".join(term)] = p, dispersion, levels[-1].max() + 1, least
    columns = ["p", "dispersion_p", "units", "least_p"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns)


def _beside(terms: Terms, term: Term) -> list[Term]:
    return [other for other in terms.places if not set(term) <= set(other)]


def _lines(terms: Terms, term: Term) -> Array:
    parts = (terms.variables[name].basis @ terms.variables[name].crossed for name in term)
    start = np.ones((len(terms.matrix), 1))
    return reduce(lambda a, b: (a[:, :, None] * b[:, None]).reshape(len(a), -1), parts, start)


def _beyond(others: Array, columns: Array) -> Array:
    """An orthonormal basis of what `columns` add to the orthonormal `others`."""
    basis, sizes, _ = np.linalg.svd(columns - others @ (others.T @ columns), full_matrices=False)
    return np.asarray(basis[:, sizes > _TINY * np.linalg.norm(columns)])


def _spread(matrix: Gower, basis: Array) -> Array:
    """Each sample's squared distance to its fitted centroid, undoing its own pull on that."""
    product = times(matrix, basis)
    squares = matrix.diagonal() + np.vecdot(basis @ (basis.T @ product) - 2 * product, basis)
    return np.asarray(squares / np.maximum(1 - np.vecdot(basis, basis), 0.01))


def _levels(terms: Terms, term: Term, design: Design) -> list[IntArray]:
    """The levels of grouping, from the coarsest to the one whose clusters are rearranged.

    That is the first at which a column of the term was assigned. A term that varies within all
    clusters keeps the finest whole, if it follows them in time or there are enough of them.
    """
    levels, bases = levels_of(design), (terms.variables[name].basis for name in term)
    values = [np.unique(basis, axis=0, return_inverse=True)[1].ravel() for basis in bases]
    for depth, level in enumerate(levels, start=1):
        if any(is_nested(level, each) for each in values):
            return levels[:depth]
    has_time = design.time is not None and str(design.time.name) in term
    if levels and (has_time or levels[-1].max() + 1 >= ENOUGH_CLUSTERS):
        return levels
    return [*levels, np.arange(len(design.samples))]


def _rearranged(
    own: Array, levels: Sequence[IntArray], count: int, rng: np.random.Generator
) -> Iterator[Array]:
    """Batches of `own`, as samples x draws x columns, with a random sign for each cluster.

    Its part between the clusters of a coarser level takes their signs, and the rest stays within.
    """
    parts: list[Array] = []
    for level in levels[:-1]:
        parts.append(_means(level, own - sum(parts)))
    parts.append(own - sum(parts))
    size = max(_CELLS // own.size, 1)
    for draws in np.diff([*range(0, count, size), count]):
        total = np.zeros((len(own), draws, own.shape[1]))
        for depth, (level, part) in enumerate(zip(levels, parts, strict=True)):
            signs = rng.choice([-1.0, 1.0], (draws, level.max() + 1)).T
            flipped = signs[level, :, None] * part[:, None]
            for coarser in levels[:depth]:
                flipped -= _means(coarser, flipped)
            kept = np.sqrt(np.einsum("ibq,ibq->b", flipped, flipped))
            total += flipped * (np.linalg.norm(part) / np.maximum(kept, _TINY))[:, None]
        yield total


def _means(level: IntArray, values: Array) -> Array:
    means = indicators(level, 1 / np.bincount(level)[level]) @ values.reshape(len(level), -1)
    return np.asarray(means[level].reshape(values.shape))


def _orthonormal(batches: Iterator[Array], others: Array) -> Iterator[Array]:
    """Each draw's basis of what it adds to `others`, so that all draws have one expectation."""
    for batch in batches:
        flat = batch.reshape(len(batch), -1)
        draws = (flat - others @ (others.T @ flat)).reshape(batch.shape).transpose(1, 0, 2)
        sizes, turn = np.linalg.eigh(draws.mT @ draws)
        scales = (sizes > _TINY) / np.sqrt(np.maximum(sizes, _TINY))
        yield (draws @ (turn * scales[:, None])).transpose(1, 0, 2)


def _sums_of_squares(bases: Array, own: Array, matrix: Gower, spread: Array) -> Array:
    """What each draw explains of the distances, of the spread, and of the term itself."""
    flat, draws = bases.reshape(len(bases), -1), bases.shape[1]
    sums = quadratic_forms(matrix, flat), (spread @ flat) ** 2
    every = np.array([*sums, ((own.T @ flat) ** 2).sum(axis=0)])
    return np.asarray(every.reshape(3, draws, -1).sum(axis=2))
