"""The parametric bootstrap of one taxon's margin, with all replicates of a batch fitted at once."""

from functools import partial

import numpy as np
from scipy.special import ndtr, ndtri

from cotaxa.analyses import monte_carlo
from cotaxa.analyses.goodness.replicates import FitTest, Runner
from cotaxa.analyses.monte_carlo import tail_share
from cotaxa.arrays import Array
from cotaxa.errors import CotaxaError
from cotaxa.margins.fit import FEWEST_VALUES, below_one, fit_candidates, fit_margins
from cotaxa.margins.margin import Margin, logits
from cotaxa.seeds import rng_for

ORDER_STATISTICS = 24
_BATCH_CELLS = 2**16


def margin_bootstrap(
    family: str, shares: Array, *, seed: int, repeats: int, stop_early: bool, run: Runner
) -> FitTest:
    """Test the non-zero shares. The fit matches the share of zeros exactly."""
    values = below_one(shares[:, None])
    present = values[values > 0][:, None]
    if not present.size or fit_candidates(present, family).fell_back[0]:
        raise CotaxaError(
            f"Testing a margin needs {FEWEST_VALUES} or more non-zero shares that differ."
        )
    fitted, n = fit_margins(present, family)[0], len(present)
    statistic = _statistics(family, present)[0]
    batch = max(1, _BATCH_CELLS // n)
    null = np.empty(0)
    for look in monte_carlo.looks(repeats) if stop_early else [repeats]:
        starts = range(null.size, look, batch)
        tasks = [partial(_batch, fitted, n, min(batch, look - at), seed, at) for at in starts]
        null = np.concatenate([null, *run(tasks)])
        if monte_carlo.settled(int((null >= statistic).sum()), look):
            break
    return FitTest(float(statistic), float(tail_share(statistic, null)), null, 0, len(shares))


def _batch(fitted: Margin, n: int, count: int, seed: int, start: int) -> Array:
    draws = fitted.sample(n * count, rng_for(seed, "replicates", start))
    return _statistics(fitted.family, draws.reshape(count, n).T)


def _statistics(family: str, columns: Array) -> Array:
    """For each column, the mean squared gap of its normal Q-Q plot under its own fit.

    The gaps are taken at order statistics evenly spaced in normal score, and divided by their
    standard errors for a known distribution. Like Anderson-Darling, this weighs the tails well.
    """
    n = len(columns)
    reach = ndtri(1 - 0.5 / n)
    places = np.unique((ndtr(np.linspace(-reach, reach, ORDER_STATISTICS)) * n).astype(int))
    levels = (places + 5 / 8) / (n + 1 / 4)
    expected = ndtri(levels)
    precision = n * np.exp(-(expected**2)) / (2 * np.pi * levels * (1 - levels))
    scores = fit_margins(columns, family).scores(logits(np.sort(columns, axis=0)[places]))
    statistics: Array = precision @ (scores - expected[:, None]) ** 2 / places.size
    return statistics
