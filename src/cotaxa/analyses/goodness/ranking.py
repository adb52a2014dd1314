"""One ranking for families whose likelihoods are on different measures.

Every family predicts the same thing: the shares that would be recorded for a new sample, at depths
like the table's. The predictions are judged by the energy score, which is proper (no distribution
does better on average than the true one) and needs nothing but draws. A fold's samples share those.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from cotaxa.analyses.goodness.indirect_inference import draws_for, fit_true_compositions
from cotaxa.analyses.goodness.measurement import Measurement
from cotaxa.analyses.models.focus import detection_limit
from cotaxa.analyses.monte_carlo import LEVEL
from cotaxa.arrays import Array, IntArray
from cotaxa.families.base import Model

CORRECTION_ROUNDS = 3
LEADING_AXES = 3


def heldout_scores(
    model: Model,
    prepared: pd.DataFrame,
    shares: Array,
    measurement: Measurement,
    fold_of: IntArray,
    rng: np.random.Generator,
) -> Array:
    """Each sample's energy score under the family refitted without the sample's fold.

    Distances are between logs of share plus `floor`, each taxon in units of its spread, so
    that rare and abundant taxa count alike. With many taxa that score hardly sees dependence,
    so the score along the training samples' leading principal axes is added. A sum of proper
    scores is proper.
    """
    floor = _floor(shares, measurement)
    logs = np.log(shares + floor)
    scores = np.empty(len(shares))
    for fold in np.unique(fold_of):
        held, kept = np.flatnonzero(fold_of == fold), np.flatnonzero(fold_of != fold)
        fitted = model.refit(prepared.iloc[kept], rng=rng)
        training = measurement.of_rows(kept)
        if measurement.adds_noise(model.support):
            last = fit_true_compositions(fitted, shares[kept], training, rng, CORRECTION_ROUNDS)
            drawn = last.measured
        else:
            drawn = training.simulate(fitted, draws_for(kept.size), rng)
        scale, axes = _space(logs[kept])
        predictions, outcomes = np.log(drawn + floor) / scale, logs[held] / scale
        scores[held] = energy_scores(predictions, outcomes)
        scores[held] += energy_scores(predictions @ axes, outcomes @ axes)
    return scores


def energy_scores(predictions: Array, outcomes: Array) -> Array:
    """E|X - y| - E|X - X'| / 2 for each outcome y, without bias, from draws X. Lower is better.

    >>> energy_scores(np.array([[0.0], [2.0]]), np.array([[5.0]]))
    array([3.])
    """
    draws, points = len(predictions), np.vstack([predictions, outcomes])
    squares = np.vecdot(points, points)
    distances = np.sqrt(np.abs(squares[:, None] + squares[:draws] - 2 * points @ predictions.T))
    apart = distances[:draws].sum() / (draws * (draws - 1))
    return np.asarray(distances[draws:].mean(axis=1) - apart / 2)


def rank(scores: Mapping[str, Array], subjects: IntArray) -> pd.DataFrame:
    """The families by mean score, best first, with each one's paired gap to the best.

    Standard errors are clustered by subject. A family ties with the best unless a one-sided t
    test, adjusted for the number of rivals, shows that it is worse.
    """
    table = pd.DataFrame(scores)
    table = table[table.mean().sort_values(kind="stable").index]
    gaps = table.sub(table.iloc[:, 0], axis="index")
    count = np.unique(subjects).size

    def error(values: pd.DataFrame) -> pd.Series:
        totals = (values - values.mean()).groupby(subjects).sum()
        return np.sqrt((totals**2).sum() * count / (count - 1)) / len(values)

    critical = stdtrit(count - 1, 1 - LEVEL / max(len(scores) - 1, 1))
    return pd.DataFrame(
        {
            "heldout_score": table.mean(),
            "heldout_se": error(table),
            "rank": np.arange(len(scores)) + 1,
            "gap_to_best": gaps.mean(),
            "gap_se": error(gaps),
            "tied_with_best": gaps.mean() <= critical * error(gaps),
        }
    )


def _space(logs: Array) -> tuple[Array, Array]:
    """Each taxon's spread, raised where it hardly varies, and the axes of the scaled logs."""
    spread = logs.std(axis=0)
    scale = spread.clip(spread.mean() / 3)
    return scale, np.linalg.eigh(np.cov((logs / scale).T))[1][:, -LEADING_AXES:]


def _floor(shares: Array, measurement: Measurement) -> float:
    """One read of a typical sample, or without depths, a share that is hardly ever undercut."""
    if measurement.depths is not None:
        return float(1 / np.median(measurement.depths))
    return detection_limit(pd.DataFrame(shares))
