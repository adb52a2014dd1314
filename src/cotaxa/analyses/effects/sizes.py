"""From a change of normal scores to a fold change, or to the bound that the reads support.

A small change of log abundance moves a taxon's scores by its loading. Scores saturate, so a large
change is found as rank regression finds it: as the offset that leaves no change in the scores.
"""

import numpy as np
import pandas as pd

from cotaxa.analyses.effects.samples import ROUGH, Samples
from cotaxa.analyses.regression import Estimate, Regression
from cotaxa.arrays import Array, BoolArray
from cotaxa.latent.scores import Scores, scores_given

LEAST_LOADING = 0.03
LARGEST_OFFSET = 5.0
TOLERANCE = 0.3
"""In a taxon's standard deviations: the fit up to which its scores count as straight. A step that
moves the fit by a third of that is the last."""
STEPS = 6
MOST_UNSEEN = np.log(4)
"""A size that lies further than this beyond what the counts show is given as a bound."""


def loadings_of(scores: Scores) -> Array:
    """How far each taxon's scores move when its abundance is multiplied by e."""
    return np.maximum(np.abs(scores.loadings[:, 0]), LEAST_LOADING)


def log_abundances(samples: Samples, regression: Regression) -> Array:
    """Linearised about the fit of `regression`, by steps of Gauss and Newton."""
    scores = samples.scores
    response: Array = scores.values / loadings_of(scores)
    fitted, pending = regression.fitted(response), np.arange(response.shape[1])
    steps, tolerance = _spread(fitted), TOLERANCE * np.minimum(_spread(response), 1)
    for _ in range(STEPS):
        moved = steps > tolerance
        if not moved.any():
            break
        pending, fitted = pending[moved], fitted[:, moved]
        offsets = np.clip(fitted - fitted.mean(axis=0), -LARGEST_OFFSET, LARGEST_OFFSET)
        aligned = scores_given(samples.reads[:, pending], scores.scale + offsets, ROUGH)
        response[:, pending] = offsets + aligned.values / loadings_of(aligned)
        fitted = regression.fitted(response[:, pending])
        steps, tolerance = (
            (fitted - offsets).std(axis=0),
            TOLERANCE / 3 * _spread(response[:, pending] - fitted),
        )
    return response


def _spread(columns: Array) -> Array:
    """Of columns whose mean is about 0."""
    return np.asarray(np.sqrt(np.einsum("ij,ij->j", columns, columns) / len(columns)))


def secant(found: Estimate, refined: Array, loadings: Array) -> Array:
    """Scores for each unit of the `refined` change. Where that is too near 0, it is the loading."""
    ratio = (refined * loadings * found.values + found.variance) / (
        found.values**2 + found.variance
    )
    return np.asarray(loadings / np.maximum(ratio, 0.5))


def sizes(
    found: Estimate, slopes: Array, visible: Array, span: float, absent: BoolArray
) -> pd.DataFrame:
    """The log2 fold change and its interval. A bound's interval is open on the side away from 0."""
    measured, shown = 1 / slopes, np.minimum(np.maximum(visible, LEAST_LOADING), 1 / slopes)
    bound = absent | (np.abs(found.values) * span * (measured - shown) > MOST_UNSEEN)
    change = found.values * np.where(bound, shown, measured)
    low, high = found.values - found.margin, found.values + found.margin
    low *= np.where(bound & (low > 0), shown, measured)
    high *= np.where(bound & (high < 0), shown, measured)
    columns = {
        "log2_fold_change": change,
        "ci_low": np.where(bound & (change < 0), -np.inf, low),
        "ci_high": np.where(bound & (change > 0), np.inf, high),
        "standard_error": np.where(bound, np.nan, np.sqrt(found.variance) * measured),
    }
    return (pd.DataFrame(columns) / np.log(2)).assign(bound=bound)
