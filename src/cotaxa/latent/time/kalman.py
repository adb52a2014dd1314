"""Each taxon's own course in time, and the Kalman filter that predicts it from its own past.

A score is a level, plus a deviation that decays, plus white noise. Nothing is assumed of where a
subject's level starts, and it may drift as a random walk. So the errors of prediction are free of
all differences between subjects, and their likelihood is the restricted one, which short series
do not bias.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from cotaxa.arrays import Array
from cotaxa.compiled import compiled

DECAYS = (0.01, 0.8)
"""What is slower than this cannot be told from a level that drifts, and counts as that."""
WHITES = (0.01, 0.95)
PRIOR_WHITE = 0.2
PRIOR_DRIFT = 0.05
"""The means of exponential priors, which keep both at 0 unless the series show them: on white noise
beyond that of sequencing, and on drift."""
MOST_VISITS_FITTED = 3000


class Filtered(NamedTuple):
    """Visits by taxa. Variances are in units of that of deviation and white noise together."""

    errors: Array
    """The value less its prediction from earlier visits. 0 at a subject's first."""
    variances: Array
    levels: Array
    """Given the visits up to and including this one."""
    level_variances: Array


class Dynamics(NamedTuple):
    """One value for each taxon."""

    decay: Array
    """The share of a deviation that is left after one lag."""
    white: Array
    """The share of the variance about the level that no other visit has any of."""
    drift: Array
    """The variance that the level gains in one lag, relative to the variance about it."""

    def filter(self, values: Array, gaps: Array) -> Filtered:
        each = (np.ascontiguousarray(np.resize(part, values.shape[1])) for part in self)
        return Filtered(*_kalman(np.ascontiguousarray(values), gaps, *each))

    def typical(self) -> "Dynamics":
        return Dynamics(*(np.median(part, keepdims=True) for part in self))


def fit_dynamics(values: Array, gaps: Array, noise: Array) -> Dynamics:
    """The posterior mode, for taxa of which the share `noise` is known to be white."""
    rows = np.flatnonzero(np.isfinite(np.minimum(gaps, np.roll(gaps, -1))))[:MOST_VISITS_FITTED]
    values, gaps = values[rows], gaps[rows]
    steps, taxa = np.isfinite(gaps), values.shape[1]
    least = np.clip(noise, *WHITES)

    def dynamics(point: Array) -> Dynamics:
        return Dynamics(point[0], point[1], np.expm1(5 * point[2]) / 200)

    def deviance(point: Array) -> Array:
        trial = dynamics(point)
        errors, variances, *_ = trial.filter(values, gaps)
        fit = np.log((errors**2 / variances).sum(axis=0) + 1e-12)
        fit += np.log(variances).sum(axis=0) / steps.sum()
        prior = (trial.white - least) / PRIOR_WHITE + trial.drift / PRIOR_DRIFT
        return np.asarray(fit + 2 * prior / steps.sum())

    def with_gradient(flat: Array) -> tuple[float, Array]:
        # Taxa share no parameter, so one difference gives the derivative for them all.
        point = flat.reshape(3, taxa)
        here = deviance(point)
        slopes = [(deviance(point + 1e-6 * move[:, None]) - here) / 1e-6 for move in np.eye(3)]
        return float(here.sum()), np.ravel(slopes)

    bounds = [DECAYS] * taxa + [(low, WHITES[1]) for low in least] + [(0, 1)] * taxa
    start = np.concatenate([np.full(taxa, 0.4), least, np.full(taxa, 0.1)])
    found = minimize(
        with_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 20}
    )
    return dynamics(found.x.reshape(3, taxa))


def response(values: Array, gaps: Array, decay: Array, levels: Array, of: Dynamics) -> Array:
    """What a lagged coefficient of 1 on each column would add to the errors of a taxon like `of`.

    The column acts through its deviations from its level as last known, in `levels`. So a row
    depends on earlier visits only, and not on the subject's level.
    """
    decay = np.resize(decay, values.shape[1])
    moved = of.filter(_accumulate(values, gaps, decay), gaps).errors
    constant = of.filter(_accumulate(np.ones_like(values), gaps, decay), gaps).errors
    return np.asarray(moved - np.roll(levels, 1, axis=0) * constant)


@compiled
def _kalman(values: Array, gaps: Array, decay: Array, white: Array, drift: Array) -> Array:
    visits, taxa = values.shape
    out = np.empty((4, visits, taxa))
    level, deviation, kept = np.empty(taxa), np.empty(taxa), np.empty(taxa)
    of_level, of_both, of_deviation = np.empty(taxa), np.empty(taxa), np.empty(taxa)
    rate, last_gap = np.log(decay), -1.0
    for t in range(visits):
        gap = gaps[t]
        if gap == np.inf:
            for j in range(taxa):
                level[j], deviation[j] = values[t, j], 0
                of_level[j], of_both[j], of_deviation[j] = 1, white[j] - 1, 1 - white[j]
                out[0, t, j], out[1, t, j], out[2, t, j], out[3, t, j] = 0, 1, level[j], 1
            continue
        if gap != last_gap:
            last_gap = gap
            for j in range(taxa):
                kept[j] = np.exp(rate[j] * gap)
        for j in range(taxa):
            k = kept[j]
            a, b = of_level[j] + drift[j] * gap, k * of_both[j]
            c = k * k * of_deviation[j] + (1 - k * k) * (1 - white[j])
            variance = a + 2 * b + c + white[j]
            error = values[t, j] - level[j] - k * deviation[j]
            to_level, to_deviation = (a + b) / variance, (b + c) / variance
            level[j] += to_level * error
            deviation[j] = k * deviation[j] + to_deviation * error
            of_level[j] = a - to_level * (a + b)
            of_both[j] = b - to_level * (b + c)
            of_deviation[j] = c - to_deviation * (b + c)
            out[0, t, j], out[1, t, j] = error, variance
            out[2, t, j], out[3, t, j] = level[j], of_level[j]
    return out


@compiled
def _accumulate(values: Array, gaps: Array, decay: Array) -> Array:
    """The deviation that each column drives. Over g lags, A^g has the derivative g d^(g - 1).

    Before a subject's first visit, the column is taken to have decayed as the deviation does.
    """
    visits, taxa = values.shape
    out, kept, last_gap = np.empty((visits, taxa)), np.empty(taxa), -1.0
    for t in range(visits):
        if gaps[t] != last_gap:
            last_gap = gaps[t]
            for j in range(taxa):
                kept[j] = decay[j] ** last_gap
        for j in range(taxa):
            if last_gap == np.inf:
                out[t, j] = values[t, j] * decay[j] / (1 - decay[j] ** 2)
            else:
                out[t, j] = kept[j] * (out[t - 1, j] + values[t - 1, j] * last_gap / decay[j])
    return out
