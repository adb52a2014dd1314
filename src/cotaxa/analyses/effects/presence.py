"""Whether a change lies in how many samples have a taxon, or in how much of it they have."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from cotaxa.analyses.effects.samples import Samples
from cotaxa.analyses.effects.scale import Shift
from cotaxa.analyses.regression import Regression
from cotaxa.analyses.regression.fit import CONFIDENCE
from cotaxa.arrays import Array, IntArray


class TwoParts:
    """Regressions of detection, and of the log share where detected. Both adjust for depth.

    The second sets the other samples to the mean of those with the taxon, where they weigh nothing.
    It is thus a score test, for which one matrix serves every taxon.
    """

    def __init__(self, samples: Samples, matrix: Array, levels: Sequence[IntArray]):
        self._present = present = samples.present
        self._counts = present.sum(axis=0)
        amounts = samples.logs - np.einsum("ij,ij->j", samples.logs, present) / self._counts
        amounts *= present
        matrix = np.column_stack([matrix, np.log(samples.totals / samples.totals.mean())])
        self._varies = self._counts < len(present)
        self._presence = Regression(matrix, levels, present.compress(self._varies, axis=1))
        self._amount = Regression(matrix, levels, amounts)

    def tests(self, contrast: Array, shift: Shift, signs: Array) -> pd.DataFrame:
        """Each part's p-value, and the parts that show a change with the whole change's `signs`."""
        contrast = np.append(contrast, 0)
        p, agrees = np.full((2, signs.size), np.nan), np.zeros((2, signs.size), dtype=bool)
        if not self._amount.obstacle(contrast):
            weights, moves = self._amount.weights(contrast), self._amount.regressor(contrast)
            both, left, right = np.stack([weights * moves, weights, moves]) @ self._present
            found = shift.removed(
                self._amount.estimate(contrast), both - left * right / self._counts
            )
            p[1], agrees[1] = found.p, found.values * signs > 0
            if self._varies.any():
                found = self._presence.estimate(contrast)
                # Mantel and Haenszel's chi-square: t is infinite if one side alone has the taxon.
                squares = found.values**2 / (found.values**2 + found.freedom * found.variance)
                p[0, self._varies] = chdtrc(1, (found.freedom + 1) * squares)
                agrees[0, self._varies] = found.values * signs[self._varies] > 0
        presence, amount = agrees & (p < 1 - CONFIDENCE)
        parts = np.array(["", "presence", "amount", "both"])[presence + 2 * amount]
        return pd.DataFrame({"differs_in": parts, "presence_p": p[0], "amount_p": p[1]})
