"""The chance of a rare event, by multilevel splitting and then bridge sampling.

Splitting (subset simulation) reaches the event through nested levels, each of which holds about a
quarter of the last. A pilot run fixes the levels and the chains' moves, so the independent runs
that follow are unbiased. Their draws within the event are then bridged to a Gaussian fitted to the
pilot's, which removes the error that built up over the levels. Unlike importance sampling, a
bridge has bounded weights, and counts the part of the event that the Gaussian misses. Every
standard error is a jackknife over the independent runs.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from cotaxa.arrays import Array, IntArray
from cotaxa.families.probability.chains import (
    CHAIN,
    Gaussian,
    Level,
    Particles,
    draw_absences,
    log_odds_ratio,
    run_chains,
)
from cotaxa.families.probability.events import Probability, impossible, unreached
from cotaxa.families.probability.forms import NormalForm

RUNS = 20
_KEPT = 0.25
_MOST_LEVELS = 45
_WORK = 6e7
"""For one round of runs, in units of the work for one normal."""
_MOST_DRAWS = 1_500_000
_FIRST_TRY = 0.25
_PRECISE = 0.03
"""A first try with that share of a round is kept if its relative error is below this."""
_MOST_ROUNDS = 4
_WANTED_ERROR = 0.04
"""The relative error at which the rounds stop. It grows with the square of the work done."""
_LARGEST_ERROR = 0.3
"""Beyond this relative error a few runs carry the mean, and their spread is no guide."""
_PASSES = 4
"""How many chain lengths are spent within the event, and as many draws from its Gaussian."""
_BRIDGE_ODDS = 4
"""About how many more independent draws the Gaussian gives than the chains do."""
_LEAST_BRIDGED = 100


class _Runs(NamedTuple):
    """A row for each independent run."""

    chances: Array
    """Of each level, by splitting."""
    from_gaussian: Array
    from_event: Array
    """The means of the bridge's weights, over the Gaussian's draws and over the run's own."""


def by_splitting(form: NormalForm, rng: np.random.Generator, effort: float = 1.0) -> Probability:
    """An `effort` below 1 is that share of the pilot's work, and gives its rough answer alone."""
    if form.factor == 0:
        return impossible("this model never has that taxon")
    cost = form.dimension + len(form.absences) / 2 + form.overhead + 8
    draws = effort * min(_WORK / cost, _MOST_DRAWS)
    passes = _PASSES if effort >= 1 else _PASSES // 2
    chains = RUNS * int(np.clip(draws / (700 * RUNS), 5, 50))
    levels, chances, particles = _pilot(form, chains, passes, rng)
    value, error, method = float(chances[-1]), 0.0, "splitting"
    if effort >= 1:
        value, error, method, chances = _by_runs(form, levels, draws, cost * draws / _WORK, rng)
    elif levels[-1].typical is not None:
        scale = _BRIDGE_ODDS * value
        from_gaussian, from_event = _bridge(form, levels[-1], particles, scale, passes, rng)
        if from_gaussian.mean() * passes * chains * CHAIN >= _LEAST_BRIDGED:
            value = scale * from_gaussian.mean() / from_event.mean()
    factor, factor_error = form.factor, form.factor_error
    if form.condition is not None:
        wider = by_splitting(form.condition, rng, effort)
        factor, factor_error = factor / wider.value, wider.standard_error / wider.value
    if levels[-1].distance or error > _LARGEST_ERROR:
        # Every level holds the event. By Markov's inequality, an unbiased estimate of its chance is
        # below a twentieth of the truth at most 5% of the time, however uneven the runs are.
        bound = 20 * float(chances.min(initial=1))
        return unreached(min(bound * factor, 1), "95% bound: the chance of a wider event")
    value *= factor
    return Probability(min(value, 1.0), value * float(np.hypot(error, factor_error)), method)


def _by_runs(
    form: NormalForm, levels: list[Level], draws: float, work: float, rng: np.random.Generator
) -> tuple[float, float, str, Array]:
    """`_estimate` from rounds of `draws` and `work`, and the chances of levels that half reach."""
    chains = max(int(draws / (RUNS * CHAIN * (len(levels) + 2 * _PASSES))), 5)
    runs, scale = _run(form, levels, few := max(int(_FIRST_TRY * chains), 5), None, rng)
    value, error, method = _estimate(runs, scale, _PASSES * few * CHAIN)
    rounds: list[_Runs] = []
    wanted = np.inf if levels[-1].distance else _PRECISE
    while error > wanted and len(rounds) < _MOST_ROUNDS:
        latest, scale = _run(form, levels, chains, scale if rounds else None, rng)
        rounds.append(latest)
        runs = _Runs(*map(np.concatenate, zip(*rounds, strict=True)))
        value, error, method = _estimate(runs, scale, _PASSES * chains * CHAIN)
        wanted = min(_WANTED_ERROR * max(len(rounds) * work, 1) ** 2, _LARGEST_ERROR)
    return value, error, method, runs.chances.mean(axis=0)[(runs.chances > 0).mean(axis=0) >= 0.5]


def _estimate(runs: _Runs, scale: float, draws: int) -> tuple[float, float, str]:
    """The chance, its relative standard error and its method, from runs of so many `draws`."""
    last = runs.chances[:, -1]
    value, error = _jackknife(lambda chance: chance, last)
    if runs.from_gaussian.sum() * draws >= _LEAST_BRIDGED:
        bridged, bridged_error = _jackknife(
            lambda gaussian, chance, event: scale * gaussian * chance / event,
            runs.from_gaussian,
            last,
            last * runs.from_event,
        )
        if bridged_error < error:
            return bridged, bridged_error, "splitting and bridge sampling"
    return value, max(error, 1 / (draws * len(last))), "splitting"


def _jackknife(of_means: Callable[..., Array], *columns: Array) -> tuple[float, float]:
    """A function of the columns' means, and the standard error of its log."""
    count = len(columns[0])
    with np.errstate(all="ignore"):
        logs = np.log(of_means(*((each.sum() - each) / (count - 1) for each in columns)))
        value, error = of_means(*(each.mean() for each in columns)), logs.std() * (count - 1) ** 0.5
    return float(value), float(np.nan_to_num(error, nan=np.inf))


def _first_log_odds(form: NormalForm) -> tuple[Array, float]:
    """The log odds of absence to start from, and their floor.

    The easiest way into an event can be the absence of a part that is nearly always there. So rare
    absences are kept common among the draws until the last level, which has their true chances.
    """
    floor = float(logit(0.6 / max(int((form.absences < 0.1).sum()), 4)))
    return np.maximum(logit(form.absences), floor), floor


def _start(form: NormalForm, count: int, rng: np.random.Generator) -> tuple[Particles, Array]:
    log_odds, _ = _first_log_odds(form)
    normals = rng.standard_normal((count, form.dimension))
    return Particles.at(form, normals, draw_absences(log_odds, count, rng)), log_odds


def _pilot(
    form: NormalForm, chains: int, passes: int, rng: np.random.Generator
) -> tuple[list[Level], Array, Particles]:
    """The levels, their chances and the last draws. The last level is the event, if reached."""
    (particles, log_odds), floor = _start(form, chains * CHAIN, rng), _first_log_odds(form)[1]
    true = logit(form.absences)
    level = Level(np.inf, log_odds, Gaussian.fit(particles.normals, form.directions))
    levels: list[Level] = []
    shares = [1.0]
    while level.distance and len(levels) < _MOST_LEVELS:
        # Draws can tie at the last level's edge, and the next must be narrower.
        nearer = np.sort(particles.distances[particles.distances < level.distance])
        if not nearer.size:
            break
        cut = float(nearer[min(int(_KEPT * chains * CHAIN), nearer.size - 1)])
        near = particles.absent[particles.distances <= cut]
        wanted = level.log_odds + floor - logit((near.sum(axis=0) + 0.5) / (len(near) + 1))
        log_odds = wanted.clip(true, level.log_odds) if cut else true
        weights = _weights(particles, level.log_odds, cut, log_odds)
        shares.append(weights.mean())
        if len(near) > chains:
            kept = particles.take(_resample(weights, len(near), rng))
            level = replace(level, gaussian=Gaussian.fit(kept.normals, form.directions))
        level = replace(level, distance=cut, log_odds=log_odds)
        starts = particles.take(_resample(weights, chains, rng))
        particles, level = run_chains(form, starts, level, rng, tune=True)
        levels.append(
            level := replace(level, gaussian=Gaussian.fit(particles.normals, form.directions))
        )
    if level.distance:
        return levels or [level], np.cumprod(shares, dtype=float), particles
    # Longer chains within the event give a better Gaussian to bridge to.
    states = []
    for _ in range(passes):
        particles, level = run_chains(form, _last_states(particles), level, rng, tune=True)
        states.append(particles.take(np.arange(0, chains * CHAIN, 2)))
    normals, absent, _ = (np.concatenate(np.stack(each, 1)) for each in zip(*states, strict=True))
    seen = logit((absent.sum(axis=0) + 20 * form.absences) / (len(absent) + 20))
    level = replace(level, gaussian=Gaussian.fit(normals, form.directions), typical=seen)
    return [*levels, level], np.cumprod(shares, dtype=float), particles


def _run(
    form: NormalForm,
    levels: list[Level],
    chains: int,
    scale: float | None,
    rng: np.random.Generator,
) -> tuple[_Runs, float]:
    """One round of runs, side by side; and the bridge's `scale`, which the first round sets."""
    size = chains * CHAIN
    particles, log_odds = _start(form, RUNS * size, rng)
    shares = np.zeros((RUNS, len(levels)))
    for level, share in zip(levels, shares.T, strict=True):
        weights = _weights(particles, log_odds, level.distance, level.log_odds).reshape(RUNS, size)
        share[:] = weights.mean(axis=1)
        if not share.any():
            break
        # A run that has died out keeps a chance of 0, whichever draws it goes on with.
        alive = np.where(share > 0, np.arange(RUNS), share.argmax())
        starts = np.concatenate(
            [run * size + _resample(weights[run], chains, rng) for run in alive]
        )
        particles, log_odds = (
            run_chains(form, particles.take(starts), level, rng)[0],
            level.log_odds,
        )
    chances, last = shares.cumprod(axis=1), levels[-1]
    if last.typical is None or not chances[:, -1].any():
        return _Runs(chances, np.zeros(RUNS), np.zeros(RUNS)), scale or 1.0
    scale = scale or _BRIDGE_ODDS * float(chances[:, -1].mean())
    return _Runs(chances, *_bridge(form, last, particles, scale, _PASSES, rng)), scale


def _bridge(
    form: NormalForm,
    event: Level,
    particles: Particles,
    scale: float,
    passes: int,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """Each run's mean weight over draws of the Gaussian, and over its chains within the event."""
    count, typical = len(particles.distances), event.typical
    assert typical is not None

    def log_odds(draws: Particles) -> Array:
        ratios = log_odds_ratio(draws.absent, event.log_odds, typical)
        return np.asarray(ratios + event.gaussian.log_ratio(draws.normals) - np.log(scale))

    from_gaussian, from_event = np.zeros((2, RUNS))
    for _ in range(passes):
        normals = event.gaussian.mean + event.gaussian.noise(count, rng)
        fresh = Particles.at(form, normals, draw_absences(typical, count, rng))
        weights = expit(log_odds(fresh)) * (fresh.distances == 0)
        from_gaussian += weights.reshape(RUNS, -1).mean(axis=1) / passes
        particles = run_chains(form, _last_states(particles), event, rng)[0]
        from_event += expit(-log_odds(particles)).reshape(RUNS, -1).mean(axis=1) / passes
    return from_gaussian, from_event


def _last_states(particles: Particles) -> Particles:
    return particles.take(np.arange(CHAIN - 1, len(particles.distances), CHAIN))


def _weights(particles: Particles, log_odds: Array, distance: float, new_log_odds: Array) -> Array:
    """What turns draws of one level into draws of the next."""
    ratios = np.exp(log_odds_ratio(particles.absent, new_log_odds, log_odds))
    return np.asarray(ratios * (particles.distances <= distance))


def _resample(weights: Array, count: int, rng: np.random.Generator) -> IntArray:
    """Stratified resampling, which keeps the rows in order."""
    sums = weights.cumsum()
    places = (np.arange(count) + 1 - rng.random(count)) / count
    return np.asarray(sums.searchsorted(places * sums[-1]))
