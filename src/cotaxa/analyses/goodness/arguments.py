"""What callers give the tests, verified and put in the form that the tests work on."""

import numpy as np
from numpy.typing import ArrayLike

from cotaxa.analyses.arguments import depths_of
from cotaxa.analyses.goodness.measurement import Measurement
from cotaxa.arrays import Array, IntArray
from cotaxa.errors import CotaxaError
from cotaxa.families.base import Data, Support, Taxon
from cotaxa.families.composition import as_composition, as_counts, closure
from cotaxa.study.design import Design

LEAST_SUBJECTS = 5


def require_count(value: object, name: str, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise CotaxaError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def subjects_of(y: Data, subject: ArrayLike | None) -> IntArray:
    subjects = Design.parse(y, subject=subject).units
    if (count := np.unique(subjects).size) < LEAST_SUBJECTS:
        kind = "samples" if subject is None else "subjects"
        raise CotaxaError(f"This needs {LEAST_SUBJECTS} or more {kind}, and there are {count}.")
    return subjects


def observations(
    y: Data, support: Support, depths: ArrayLike | None, pseudocount: float | None
) -> tuple[Array, Measurement, tuple[Taxon, ...]]:
    """The shares as they were observed, zeros included, how they were measured, and the taxa."""
    if pseudocount is not None and not 0 <= pseudocount < np.inf:
        raise CotaxaError(f"The pseudocount must be zero or more, not {pseudocount!r}.")
    if support == "counts":
        counts, taxa = as_counts(y)
        totals = counts.sum(axis=1)
        if pseudocount or (
            depths is not None and (depths_of(y, depths, len(counts)) != totals).any()
        ):
            raise CotaxaError(
                "This family is fitted to the counts as they are, and their sums are the depths. "
                "Leave out depths and pseudocount."
            )
        return closure(counts), Measurement(totals), taxa
    shares, taxa = as_composition(y, zeros=support != "positive" or bool(pseudocount))
    if depths is None:
        if pseudocount:
            raise CotaxaError("A pseudocount is in reads, so give each sample's depths with it.")
        return shares, Measurement(), taxa
    reads = depths_of(y, depths, len(shares))
    return closure(_counts(shares, reads, pseudocount or 0.0)), Measurement(reads), taxa


def _counts(shares: Array, depths: IntArray, pseudocount: float) -> Array:
    """The reads behind shares, to which the pseudocount may or may not have been added."""
    added = shares * (depths + pseudocount * shares.shape[1])[:, None] - pseudocount
    readings = [cells for cells in (added, shares * depths[:, None]) if cells.min() > -0.1]
    cells = min(readings, key=lambda cells: np.abs(cells - np.rint(cells)).mean())
    counts: Array = np.rint(cells).clip(0)
    if (lost := (cells > 0.1) & (counts == 0)).mean() > 0.01 or not counts.any(axis=1).all():
        raise CotaxaError(
            f"At these depths, {lost.sum()} shares stand for part of a read. Give the row sums of "
            "the counts that y came from, and the pseudocount if one was added."
        )
    return counts
