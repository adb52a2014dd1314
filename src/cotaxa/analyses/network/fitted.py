"""One set of samples, fitted: its tests of all pairs, and the same tests on halves of it."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cotaxa.analyses.network.explained import explanations
from cotaxa.analyses.network.nodes import EdgeList
from cotaxa.analyses.network.selection import pair_q_values
from cotaxa.arrays import Array, IntArray
from cotaxa.latent.dependence.model import Adjustment, Dependence
from cotaxa.latent.dependence.partial import Z_95, Partial

FEWEST_UNITS = 5
STRETCHES = 10
"""With fewer units, the halves are drawn from so many stretches of the rows."""


class Split(NamedTuple):
    """What the two halves of one split of the units find."""

    signs: NDArray[np.int8]
    """For each pair, the halves that find it positive (first row) and negative at p < 0.05."""
    graphs: tuple[EdgeList, ...]
    """Each half's best supported pairs, as many as the whole has edges."""


class Estimate(NamedTuple):
    """What a network is made from. Arrays have a value for each pair of taxa."""

    taxa: pd.DataFrame
    """By taxon: `lineage`, `abundance`, `prevalence` and `unclassified`."""
    set_aside: pd.DataFrame
    units: IntArray
    """Each row's independent unit."""
    effective_samples: float
    partial: Partial
    q: Array
    marginal: Array
    explained_by: pd.Categorical
    gradients: pd.DataFrame
    loadings: pd.DataFrame


@dataclass(frozen=True)
class Fitted:
    dependence: Dependence
    estimate: Estimate

    @classmethod
    def of(
        cls,
        dependence: Dependence,
        taxa: pd.DataFrame,
        set_aside: pd.DataFrame,
        units: IntArray,
        covariates: pd.DataFrame,
    ) -> Self:
        """`covariates` is indexed by the rows' ids, and has those that can explain a pair."""
        places, loadings = dependence.gradients
        names = [f"gradient {number + 1}" for number in range(places.shape[1])]
        gradients = pd.DataFrame(places, covariates.index, names)
        scores, effective = dependence.residuals.scores, dependence.effective_samples
        estimate = Estimate(
            taxa,
            set_aside,
            units,
            effective,
            dependence.partial,
            pair_q_values(dependence.partial.z, taxa["lineage"]),
            dependence.marginal_correlations(),
            explanations(scores.values, covariates, gradients, effective),
            gradients,
            pd.DataFrame(loadings, taxa.index, names),
        )
        return cls(dependence, estimate)

    def split(self, rng: np.random.Generator, fdr: float, whole: Adjustment | None = None) -> Split:
        """Split the units in two, and fit each half as its samples' scores alone would be.

        A half of a group is adjusted as the `whole` is, like the group itself.
        """
        units, residuals = self.estimate.units, self.dependence.residuals
        if units.max() + 1 < FEWEST_UNITS:
            order = units if residuals.sequence is None else residuals.sequence
            units = order.argsort(kind="stable").argsort() * STRETCHES // units.size
        first = (rng.permutation(units.max() + 1) <= (units.max() - 1) // 2)[units]
        edges = int((self.estimate.q <= fdr).sum())
        signs, graphs = np.zeros((2, self.estimate.q.size), dtype=np.int8), []
        for rows in (first, ~first):
            half = residuals.take(np.flatnonzero(rows))
            if whole is None:
                partial = Dependence.fit(half, self.dependence.given_gradients).partial
            else:
                partial = Dependence.of_group(half, whole).partial
            signs += np.array([partial.z > Z_95, partial.z < -Z_95])
            graphs.append(EdgeList.strongest(np.abs(partial.z), partial.correlation, edges))
        return Split(signs, tuple(graphs))
