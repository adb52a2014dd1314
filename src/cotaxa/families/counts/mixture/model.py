"""Finite mixtures of Dirichlet-multinomials: community types."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from cotaxa.arrays import Array, IntArray
from cotaxa.errors import CotaxaError
from cotaxa.families.base import CountModel, Data, FitNote, Ranges, Taxon
from cotaxa.families.composition import as_counts, closure, frozen, named
from cotaxa.families.counts.dirichlet_cells import Cells, log_coefficients
from cotaxa.families.counts.dirichlet_multinomial import (
    DEFAULT_DEPTHS,
    DirichletMultinomial,
    as_depths,
    depths_for,
    typical_depths,
)
from cotaxa.families.counts.mixture.criteria import criteria
from cotaxa.families.counts.mixture.em import MixtureEM, MixtureParameters, log_joint, normalise
from cotaxa.families.counts.mixture.search import QUICK, ROUGH, THOROUGH, ladder, search
from cotaxa.families.probability.events import Box, Probability, of_mixture
from cotaxa.seeds import Seed

MAX_K = 7
EMPTY_WEIGHT = 1e-6


@dataclass(frozen=True, eq=False, init=False)
class DMMixture(CountModel):
    """P(x) = sum_g weights_g DM(x; alpha_g), after Holmes, Harris and Quince (2012).

    Measure: counting, given the depth. Fitted components are in order of falling weight.

    >>> truth = DMMixture(weights=[0.7, 0.3], alpha=[[20, 5, 1], [1, 5, 20]])
    >>> mixture = DMMixture.fit(truth.sample(2000, rng=0), k=2, rng=0)
    >>> mixture.weights.round(1)
    array([0.7, 0.3])
    >>> mixture.memberships([[2, 20, 80]]).round(2)
    array([[0., 1.]])
    """

    name: ClassVar[str] = "dm_mixture"
    title: ClassVar[str] = "Dirichlet-multinomial mixture"
    fitted_by_default: ClassVar[bool] = False  # the `mixtures` stage fits it, and chooses k
    ranges: ClassVar[Ranges] = {"alpha": (0, np.inf), "weight": (0, 1)}

    weights: Array
    alpha: Array
    """`(k, D)`."""
    taxa: tuple[Taxon, ...]
    depths: IntArray
    """The depths that `sample` draws from."""

    def __init__(
        self,
        weights: ArrayLike,
        alpha: ArrayLike,
        taxa: Sequence[Taxon] = (),
        depths: ArrayLike = DEFAULT_DEPTHS,
    ) -> None:
        shares, shapes = frozen(weights), frozen(np.ascontiguousarray(alpha, dtype=float))
        if shares.ndim != 1 or not (shares >= 0).all() or abs(shares.sum() - 1) > 1e-6:
            raise CotaxaError("weights must be a list of numbers from 0 to 1 that sum to 1.")
        positive = (np.isfinite(shapes) & (shapes > 0)).all()
        if shapes.ndim != 2 or len(shapes) != len(shares) or shapes.shape[1] < 2 or not positive:
            raise CotaxaError(
                "alpha must have a row for each weight, of positive numbers for 2 or more taxa."
            )
        names = named(taxa, shapes.shape[1])
        self._set(weights=shares, alpha=shapes, taxa=names, depths=as_depths(depths))

    @classmethod
    def fit(cls, y: Data, k: int | None = None, *, rng: Seed = None) -> Self:
        """The highest posterior mode found, under R's Gamma(0.1, 0.1) prior on each alpha.

        Parameters
        ----------
        y : DataFrame or array of shape (n_samples, n_taxa)
            Read counts.
        k : int, optional
            The number of components. By default the Laplace criterion chooses among 1 to 7.
        rng : int or Generator, optional
            The source of randomness.

        Returns
        -------
        DMMixture
            If the mode has no use for a component, its weight is next to 0, and `notes` says so.

        Examples
        --------
        >>> counts = DMMixture([0.7, 0.3], [[20, 5, 1], [1, 5, 20]]).sample(500, rng=0)
        >>> DMMixture.fit(counts, k=2, rng=0).weights.round(1)
        array([0.7, 0.3])
        """
        counts, taxa = as_counts(y)
        em, generator = MixtureEM(counts), np.random.default_rng(rng)
        with threadpool_limits(1):
            if k is None:
                fits = ladder(em, range(1, min(MAX_K, len(counts)) + 1), generator, THOROUGH)
                best = fits[np.nanargmin([criteria(em.cells, fit, 0).laplace for fit in fits])]
            else:
                best = search(em, check_k(k, len(counts)), generator)
        return cls(*in_order(best.parameters), taxa, typical_depths(counts))

    def refit(self, y: Data, *, rng: Seed = None) -> Self:
        # Afresh, with one small population.
        counts, taxa = as_counts(y)
        k, generator = check_k(self.k, len(counts)), np.random.default_rng(rng)
        [found] = ladder(MixtureEM(counts), range(k, k + 1), generator, QUICK._replace(patience=1))
        return type(self)(*in_order(found.parameters), taxa, typical_depths(counts))

    def reestimate(self, y: Data, *, rng: Seed = None) -> Self:
        # From this mixture, so that each component keeps its number.
        counts, _ = as_counts(y, self.taxa)
        start = MixtureParameters(np.maximum(self.weights, EMPTY_WEIGHT), self.alpha.copy())
        found = MixtureEM(counts).climb(start, ROUGH * len(counts)).parameters
        return type(self)(closure(found.weights), found.alpha, self.taxa, typical_depths(counts))

    @property
    def k(self) -> int:
        return len(self.weights)

    @property
    def fit_notes(self) -> tuple[FitNote, ...]:
        empty = np.flatnonzero(self.weights < EMPTY_WEIGHT)
        return tuple(
            FitNote(f"Component {g + 1} is empty: a smaller k fits as well.") for g in empty
        )

    def logpdf(self, y: Data) -> Array:
        counts, _ = as_counts(y, self.taxa)
        return self._placed(counts)[1] + log_coefficients(counts)

    logpmf = logpdf

    def memberships(self, y: Data) -> Array:
        """The probability that each sample comes from each component.

        Parameters
        ----------
        y : DataFrame or array of shape (n_samples, n_taxa)
            Read counts.

        Returns
        -------
        ndarray of shape (n_samples, k)
            Each row sums to 1.

        Examples
        --------
        >>> DMMixture([0.5, 0.5], [[20, 1], [1, 20]]).memberships([[5, 95]]).round(2)
        array([[0., 1.]])
        """
        return self._placed(as_counts(y, self.taxa)[0])[0].T

    def sample(self, n: int, rng: Seed = None, *, depths: ArrayLike | None = None) -> IntArray:
        generator = np.random.default_rng(rng)
        components = generator.choice(self.k, n, p=closure(self.weights))
        shares = np.empty((n, len(self.taxa)))
        for g, alpha in enumerate(self.alpha):
            shares[components == g] = generator.dirichlet(alpha, int((components == g).sum()))
        return generator.multinomial(depths_for(n, depths, self.depths, generator), shares)

    def parameters(self) -> pd.Series:
        numbers = range(1, self.k + 1)
        names = [f"weight[{g}]" for g in numbers]
        names += [f"alpha[{g}, {taxon}]" for g in numbers for taxon in self.taxa]
        return pd.Series(np.r_[self.weights, self.alpha.ravel()], names)

    def to_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name).tolist() for name in ("weights", "alpha", "depths")}

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        return cls(fields["weights"], fields["alpha"], fields["taxa"], fields["depths"])

    def _placed(self, counts: IntArray) -> tuple[Array, Array]:
        return normalise(log_joint(Cells.of(counts), MixtureParameters(self.weights, self.alpha)))

    def _probability(self, box: Box, rng: np.random.Generator, effort: float = 1.0) -> Probability:
        components = [DirichletMultinomial(alpha, self.taxa, self.depths) for alpha in self.alpha]
        return of_mixture(
            self.weights, [each._probability(box, rng, effort) for each in components]
        )


def in_order(found: MixtureParameters) -> MixtureParameters:
    """The heaviest component first. Mean shares settle a tie."""
    order = np.lexsort((*-closure(found.alpha).T[::-1], -found.weights.round(9)))
    return MixtureParameters(closure(found.weights[order]), found.alpha[order])


def check_k(k: object, samples: int) -> int:
    if isinstance(k, bool) or not isinstance(k, int | np.integer) or k < 1:
        raise CotaxaError(f"k is {k!r}. Give a whole number of components, 1 or more.")
    if k > samples:
        raise CotaxaError(
            f"k = {k} is more components than the {samples} samples. Give a smaller k."
        )
    return int(k)
