"""An interval for the uncertainty of the fit: the probability, refitted to resampled subjects."""

from dataclasses import replace
from typing import ClassVar, Protocol

import numpy as np
from scipy.special import betaincinv, ndtr, ndtri

from cotaxa.errors import CotaxaError
from cotaxa.families.composition import Data, as_amounts, closure
from cotaxa.families.probability.events import Box, Probability
from cotaxa.families.resamples import Refittable, Resamples
from cotaxa.parallel import progress
from cotaxa.study.design import Column, Design

RESAMPLES = 20
FEWEST_SUBJECTS = 10
_TAIL = 0.025
_EFFORT = 0.03
_MOST_SAMPLES = 1000


class Family(Refittable, Protocol):
    """What an interval needs of a `Model`."""

    extrapolates: ClassVar[bool]

    @property
    def support(self) -> str: ...

    def _probability(self, box: Box, rng: np.random.Generator, effort: float) -> Probability: ...


def with_interval(
    found: Probability,
    model: Family,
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
    plan = Resamples(model, data if model.support == "counts" else shares, subjects, _MOST_SAMPLES)
    refits = [plan.fitted(slice(None), rng)._probability(box, rng, 5 * _EFFORT)]
    for _ in progress(range(RESAMPLES), "Resampling"):
        refits.append(plan.one(lambda fitted: fitted._probability(box, rng, _EFFORT), rng)[0])
    chances = np.array([each.upper_bound or each.value for each in (found, *refits)])
    scores, low, high = ndtri(chances.clip(1e-300, 1 - 1e-16)), 0.0, chances.max()
    # A taxon with few zeros has none in some resamples, whose model then rules the event out.
    if (again := scores[2:][chances[2:] > 0]).size > 2 and chances[:2].all():
        centres = scores[0], scores[1] - plan.scale**2 * (again.mean() - scores[1])
        reach = plan.scale * again.std(ddof=1) * plan.critical(again.size)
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
