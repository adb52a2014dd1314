"""The search for a mixture's highest mode: a few distinct optima, varied until none improves."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cotaxa.families.counts.mixture import moves
from cotaxa.families.counts.mixture.em import MixtureEM, MixtureParameters, Mode

SEARCHED_SAMPLES = 1000
"""A larger table is searched on this many of its samples, and the result climbs on them all."""
ISLANDS = 3
"""Populations that evolve apart. One alone may fill up with variants of a poor optimum."""
ROUGH = 3e-4
"""The tolerance of the log posterior within the search, for each sample."""
SAME_BASIN = 0.93
"""Two optima that place this share of the samples alike compete for one place."""


class Effort(NamedTuple):
    population: int
    patience: int
    """Moves in a row without a new best before stopping, for each component after the first."""
    tries: int
    """Of each later kind of start: from the next larger k, and around an outlier."""
    tolerance: float


THOROUGH = Effort(population=6, patience=2, tries=2, tolerance=1e-6)
QUICK = Effort(population=3, patience=0, tries=1, tolerance=ROUGH)
"""For the many refits of cross-validation and resampling."""


def search(em: MixtureEM, k: int, rng: np.random.Generator) -> Mode:
    """The highest posterior mode with `k` components that one random search finds."""
    winners: list[Mode] = []
    for _ in range(ISLANDS):
        [winner] = ladder(em, range(k, k + 1), rng, THOROUGH._replace(tolerance=ROUGH))
        winners = _admit(winners, winner)
    best = winners[0] if len(winners) == 1 else _evolve(em, winners, rng, THOROUGH)
    return em.climb(best.parameters, THOROUGH.tolerance * em.cells.samples)


def ladder(em: MixtureEM, sizes: range, rng: np.random.Generator, effort: Effort) -> list[Mode]:
    """A high mode for each number of components in `sizes`.

    Each is a start for its neighbours, with one component split or dropped. That finds in a quarter
    of the time what a `search` for each would.
    """
    n, part = em.cells.samples, em
    if n > (searched := max(SEARCHED_SAMPLES, 20 * sizes[-1])):
        part = MixtureEM(em.counts[rng.choice(n, searched, replace=False)])
    found: list[Mode] = []
    for k in sizes:
        population: list[Mode] = []
        for start in _founders(part, k, found[-1] if found else None, rng, effort.population):
            population = _admit(population, part.climb(start, ROUGH * part.cells.samples))
        found.append(_evolve(part, population, rng, effort))
    for place in reversed(range(len(found) - 1)):
        for _ in range(effort.tries * (sizes[place] > 1)):
            start = moves.pooled_start(part, sizes[place], [found[place + 1]], rng)
            found[place] = _better(part, found[place], start)
    if part is not em:
        found = [em.climb(fit.parameters, ROUGH * n) for fit in found]
        for place, k in enumerate(sizes):
            for _ in range(effort.tries * (k > 1)):  # the part may have missed a small component
                found[place] = _better(em, found[place], moves.outlier_start(em, found[place], rng))
    if effort.tolerance < ROUGH:
        found = [em.climb(fit.parameters, effort.tolerance * n) for fit in found]
    return found


def _founders(
    em: MixtureEM, k: int, below: Mode | None, rng: np.random.Generator, count: int
) -> Iterator[MixtureParameters]:
    """Fresh starts, and every other one from the mode with one component fewer."""
    if k == 1:
        yield MixtureParameters(np.ones(1), em.single[None])
        return
    for number in range(count):
        if below is not None and number % 2 == 0:
            yield moves.split_start(em, below, rng, grow=True)
        else:
            yield (moves.annealed_start if number % 3 == 2 else moves.kmeans_start)(em, k, rng)


def _better(em: MixtureEM, fit: Mode, start: MixtureParameters) -> Mode:
    other = em.climb(start, ROUGH * em.cells.samples, fit.posterior)
    return other if other.posterior > fit.posterior else fit


def _evolve(
    em: MixtureEM, population: list[Mode], rng: np.random.Generator, effort: Effort
) -> Mode:
    tolerance, k = ROUGH * em.cells.samples, len(population[0].joint)
    turn = idle = 0
    while idle < effort.patience * (k - 1):
        record = population[0].posterior
        rival = population[-1].posterior if len(population) == effort.population else -np.inf
        fit = em.climb(_move(em, population, turn, rng), tolerance, rival)
        population = _admit(population, fit)[: effort.population]
        idle = 0 if fit.posterior > record + 5 * tolerance else idle + 1
        turn += 1
    return population[0]


def _move(
    em: MixtureEM, population: list[Mode], turn: int, rng: np.random.Generator
) -> MixtureParameters:
    """The kinds of move take turns. Most start from the better of two random optima."""
    place = rng.integers(len(population), size=2).min()
    parent, others = population[place], population[:place] + population[place + 1 :]
    if turn % 4 == 1:
        return moves.subsample_start(em, population[0], rng)
    if turn % 16 == 3:
        return moves.outlier_start(em, population[0], rng)
    if turn % 2 == 0 and others:
        return moves.pooled_start(
            em, len(parent.joint), [parent, others[rng.integers(len(others))]], rng
        )
    return moves.split_start(em, parent, rng)


def _admit(population: list[Mode], fit: Mode) -> list[Mode]:
    """The population with `fit`, best first, and with only the best optimum of each basin."""
    memberships, distinct = fit.memberships, []
    for other in population:
        shared = memberships @ other.memberships.T
        agreement = min(shared.max(axis=0).sum(), shared.max(axis=1).sum()) / shared.sum()
        if agreement < SAME_BASIN:
            distinct.append(other)
        elif other.posterior >= fit.posterior:
            return population
    return sorted([*distinct, fit], key=lambda each: -each.posterior)
