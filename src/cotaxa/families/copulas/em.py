"""Stochastic EM for a truncated copula of any number of parts.

The draws that the truncation removes are the missing data. They are drawn from the current model,
and the two-stage fit is made to them and the samples together.
"""

from typing import Any, Generic, TypeGuard

import numpy as np

from cotaxa.arrays import Array
from cotaxa.families.base import Model
from cotaxa.families.copulas.copula import C, CopulaModel
from cotaxa.families.copulas.dependence import dimension

LEAST_MASS = 0.25
"""No more draws are added than this mass inside calls for, so a wrong model cannot run away."""
_DRAWS = 500
_FEWEST_STEPS = 8


def is_two_stage(model: Model) -> TypeGuard[CopulaModel[Any]]:
    """Whether this is a copula model whose fit ignored the truncation."""
    return isinstance(model, CopulaModel) and model.method == "two_stage"


class EMStep(Generic[C]):
    """One step from `model`, ready for any table.

    Every step needs its own draws: their chance correlations would otherwise build up.
    """

    def __init__(self, model: CopulaModel[C], rng: np.random.Generator) -> None:
        size = dimension(model.margins.zero_probability)
        drawn = model._points(rng.standard_normal((_DRAWS, size)))
        self.model, self._cut_off = model, drawn.shares[~drawn.inside]

    @property
    def steps_needed(self) -> int:
        """EM slows as the share of missing draws grows."""
        return round(_FEWEST_STEPS * (1 + 3.5 * min(len(self._cut_off) / _DRAWS, 0.5)))

    def __call__(
        self, shares: Array, rng: np.random.Generator, dependence: C | None = None
    ) -> CopulaModel[C]:
        """The next model. A given `dependence` is not fitted."""
        cut = len(self._cut_off)
        count = round(len(shares) * cut / max(_DRAWS - cut, _DRAWS * LEAST_MASS))
        missing = self._cut_off[np.resize(rng.permutation(cut), count)]
        return self.model._fitted_with(shares, missing, dependence)


def fit_by_em(model: CopulaModel[C], shares: Array, rng: np.random.Generator) -> CopulaModel[C]:
    """From the two-stage `model` of `shares` to about the maximum of the truncated likelihood."""
    step, done = EMStep(model, rng), 0
    while done < step.steps_needed:
        step, done = EMStep(step(shares, rng), rng), done + 1
    return step.model
