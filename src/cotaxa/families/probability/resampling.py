"""An interval for the uncertainty of the fit: the probability, refitted to resampled subjects."""

from dataclasses import replace
from typing import ClassVar, Protocol, Self

import numpy as np
import pandas as pd
from scipy.special import betaincinv, ndtr, ndtri, stdtrit

from cotaxa.arrays import Array, IntArray
from cotaxa.errors import ConvergenceError, CotaxaError
from cotaxa.families.composition import Data, Taxon, as_amounts, closure
from cotaxa.families.probability.events import Box, Probability
from cotaxa.parallel import progress
from cotaxa.seeds import Seed
from cotaxa.study.design import Column, Design
from cotaxa.study.subjects import resample

RESAMPLES = 20
FEWEST_SUBJECTS = 10
_TAIL = 0.025
_EFFORT = 0.03
_MOST_SAMPLES = 1000
"""A larger table is resampled at about this size, and the spread is rescaled."""
_LEAST_DRAWN = 30
_MOST_FAILED = 10


class Refittable(Protocol):
    """What an interval needs of a `Model`."""

    title: ClassVar[str]
    extrapolates: ClassVar[bool]
    taxa: tuple[Taxon, ...]

    @property
    def support(self) -> str: ...

    def reestimate(self, y: Data, *, rng: Seed = None) -> Self: ...

    def _probability(self, box: Box, rng: np.random.Generator, effort: float) -> Probability: ...


def with_interval(
    found: Probability,
    model: Refittable,
    box: Box,
    table: Data,
    subject: Column | None,
    rng: np.random.Generator,
) -> Probability:
    """`found`, with a 95% Student interval on the probit scale, and the table's own count."""
    data, _ = as_amounts(table, model.taxa)
    subjects, shares = Design.parse(table, subject=subject).subjects, closure(data)
    if (total := np.unique(subjects).size) < FEWEST_SUBJECTS:
        kind = "samples" if subject is None else "subjects"
        raise CotaxaError(
            f"An interval needs {FEWEST_SUBJECTS} or more {kind}, and the table has {total}. Ask "
            "for the probability alone."
        )
    inside = box.contains(shares[:, box.places])
    found = replace(found, observed=(int(inside.sum()), len(inside)))
    if box.settled([True] * box.parts):
        return replace(found, ci_low=found.value, ci_high=found.value)
    # Drawing one subject fewer removes the bootstrap's downward bias of a variance.
    drawn = min(total - 1, max(_LEAST_DRAWN, total * _MOST_SAMPLES // len(data)))
    refits = _refitted(
        model, box, data if model.support == "counts" else shares, subjects, drawn, rng
    )
    chances = np.array([each.upper_bound or each.value for each in (found, *refits)])
    scores, low, high = ndtri(chances.clip(1e-300, 1 - 1e-16)), 0.0, chances.max()
    # A taxon with few zeros has none in some resamples, whose model then rules the event out.
    if (again := scores[2:][chances[2:] > 0]).size > 2 and chances[:2].all():
        scale = drawn / (total - 1)
        centres = scores[0], scores[1] - scale * (again.mean() - scores[1])
        freedom = 1 / (1 / (again.size - 1) + 1 / (total - 1))
        reach = np.sqrt(scale) * again.std(ddof=1) * stdtrit(freedom, 1 - _TAIL)
        low, high = ndtr(min(centres) - reach), ndtr(max(centres) + reach)
    if not all(each.value for each in (found, *refits)):
        low = 0.0
    # The table's own limits are exact binomial ones, as if each subject had given one sample.
    hits = total * inside.mean()
    least = betaincinv(hits, total - hits + 1, _TAIL) if hits else 0.0
    most = betaincinv(hits + 1, total - hits, 1 - _TAIL) if hits < total else 1.0
    contradicted = bool(chances.all() and (high < least or low > most))
    guessed = not model.extrapolates and np.unique(subjects[inside]).size < 2
    if contradicted or guessed or not chances.all():
        low, high = min(low, least), max(high, most)
    return replace(found, ci_low=float(low), ci_high=float(high), contradicted=contradicted)


def _refitted(
    model: Refittable,
    box: Box,
    data: Array,
    subjects: IntArray,
    drawn: int,
    rng: np.random.Generator,
) -> list[Probability]:
    """The chance under a fit to all of `data`, and then under fits to `drawn` subjects."""

    def chance(rows: Array, effort: float) -> Probability:
        fitted = model.reestimate(pd.DataFrame(rows, columns=model.taxa), rng=rng)
        return fitted._probability(box, rng, effort)

    found, reasons = [chance(data, 5 * _EFFORT)], []
    for _ in progress(range(RESAMPLES + _MOST_FAILED), "Resampling"):
        try:
            found.append(chance(data[resample(subjects, drawn, rng)], _EFFORT))
        except CotaxaError as error:
            reasons.append(str(error))
        if len(found) > RESAMPLES:
            return found
    raise ConvergenceError(
        f"There is no interval: the {model.title} could not be fitted to {len(reasons)} resamples. "
        f"{reasons[-1]}"
    )
