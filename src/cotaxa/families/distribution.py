"""What follows from a family's draws: its cdf, margins, Kendall's tau and chances of events."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, ClassVar, Literal, TypeAlias

import numpy as np
import pandas as pd

from cotaxa.arrays import Array
from cotaxa.errors import CotaxaError, nearest_names
from cotaxa.families.composition import Data, Taxon, as_amounts, as_composition, closure
from cotaxa.families.draws import KendallTau, share_below_each, tau_of_draws
from cotaxa.families.marginals import Marginal, SampledMarginal
from cotaxa.families.probability.events import Box, Probability, by_counting, from_margin
from cotaxa.families.probability.forms import NormalForm
from cotaxa.families.probability.splitting import by_splitting
from cotaxa.seeds import Seed

_COMMON = 0.1
"""An event that holds more of a few first draws is measured by counting."""
_COUNTED_DRAWS, _COUNTED_CELLS = 400_000, 2**23

Support: TypeAlias = Literal["positive", "zeros", "counts"]


class Distribution(ABC):
    """Each answer rests on draws, until a family overrides its hook with something exact."""

    support: ClassVar[Support]
    """What it takes: compositions without zeros, compositions that may have them, or counts."""
    taxa: tuple[Taxon, ...]

    @abstractmethod
    def sample(self, n: int, rng: Seed = None) -> Any:
        """Draw independent samples.

        Parameters
        ----------
        n : int
            How many samples to draw.
        rng : int or Generator, optional
            The source of randomness.

        Returns
        -------
        ndarray of shape (n, n_taxa)
            Shares, each row summing to 1.

        Examples
        --------
        >>> from cotaxa import Dirichlet
        >>> Dirichlet([1.0, 2.0]).sample(5, rng=0).shape
        (5, 2)
        """

    def sample_compositions(self, n: int, rng: Seed = None) -> Array:
        """Draw independent samples as shares, also from a family of counts.

        Parameters
        ----------
        n : int
            How many samples to draw.
        rng : int or Generator, optional
            The source of randomness.

        Returns
        -------
        ndarray of shape (n, n_taxa)
            Each row sums to 1.

        Examples
        --------
        >>> from cotaxa import DirichletMultinomial
        >>> DirichletMultinomial([1.0, 2.0]).sample_compositions(2, rng=0).sum(axis=1)
        array([1., 1.])
        """
        shares: Array = self.sample(n, rng)
        return shares

    def place(self, taxon: Taxon) -> int:
        """The column of a taxon in the model's draws.

        Parameters
        ----------
        taxon : str or int
            Its id.

        Returns
        -------
        int
            Counting from 0.

        Examples
        --------
        >>> from cotaxa import Dirichlet
        >>> Dirichlet([1.0, 2.0], ["Dorea", "Blautia"]).place("Blautia")
        1
        """
        names = [str(each) for each in self.taxa]
        if str(taxon) not in names:
            raise CotaxaError(
                f"The model has no taxon {taxon!r}. The nearest are {nearest_names(taxon, names)}."
            )
        return names.index(str(taxon))

    def cdf(self, y: Data) -> Array:
        """P(Y_j <= y_j for all but the last part), where Y are the shares.

        Parameters
        ----------
        y : DataFrame or array of shape (n_samples, n_taxa)
            Shares that sum to 1 in each row, or read counts for a family of counts. A DataFrame's
            columns are matched to the model's taxa by name.

        Returns
        -------
        ndarray of shape (n_samples,)
            The same at every call, also where it rests on draws.

        Examples
        --------
        >>> from cotaxa import Dirichlet
        >>> Dirichlet([1.0, 2.0]).cdf([[0.5, 0.5]]).round(3)
        array([0.75])
        """
        if self.support == "counts":
            return self._cdf(closure(as_amounts(y, self.taxa)[0]))
        return self._cdf(as_composition(y, self.taxa)[0])

    def cdf_scores(self, size: int, rng: Seed = None) -> Array:
        """Values with the distribution that `cdf` has at a draw, for the paper's Steps 1-4.

        Parameters
        ----------
        size : int
            About the least number of values.
        rng : int or Generator, optional
            The source of randomness.

        Returns
        -------
        ndarray
            The values need not be independent.

        Examples
        --------
        >>> from cotaxa import Dirichlet
        >>> round(float(Dirichlet([1.0, 2.0]).cdf_scores(5000, rng=0).mean()), 1)
        0.5
        """
        if len(self.taxa) != 3 or self.support == "counts":
            return self._cdf(self.sample_compositions(size, rng))
        # Scoring draws against each other is far quicker than a quadrature for each.
        draws = self.sample_compositions(max(size, 2**14), rng)
        scores = share_below_each(draws[:, :2])
        # Atoms must match `cdf` exactly, and a count of a few draws is too coarse.
        rough = (draws.max(axis=1) == 1) | (scores * len(draws) < 8)
        distinct, which = np.unique(draws[rough], axis=0, return_inverse=True)
        scores[rough] = self._cdf(distinct)[which.ravel()]
        return scores

    def margin(self, taxon: Taxon) -> Marginal:
        """The distribution of one taxon's share.

        Parameters
        ----------
        taxon : str or int
            Its id.

        Returns
        -------
        Marginal
            It has `pdf`, `cdf`, `sf` and `zero_probability`.

        Examples
        --------
        >>> from cotaxa import Dirichlet
        >>> Dirichlet([1.0, 2.0]).margin(0).sf([0.5]).round(3)
        array([0.25])
        """
        place = self.place(taxon)
        return self._exact_margin(place) or self._approximate_margin(place)

    def kendall_tau(self, rng: Seed = None, *, draws: int = 20_000) -> KendallTau:
        """Kendall's tau-b between the shares of every two taxa, by simulation.

        Parameters
        ----------
        rng : int or Generator, optional
            The source of randomness.
        draws : int, default 20000
            How many samples to simulate.

        Returns
        -------
        KendallTau
            Its `tau` and `standard_error` are DataFrames of taxa by taxa.

        Examples
        --------
        >>> from cotaxa import Dirichlet
        >>> float(Dirichlet([1.0, 2.0]).kendall_tau(rng=0).tau.loc[0, 1])
        -1.0
        """
        names, generator = list(self.taxa), np.random.default_rng(rng)
        found = tau_of_draws(self.sample_compositions, len(names), draws, generator)
        return KendallTau(*(pd.DataFrame(each, names, names) for each in found))

    def __getstate__(self) -> dict[str, Any]:
        """Leave out of a pickle what can be computed again."""
        return {
            name: value
            for name, value in vars(self).items()
            if not isinstance(getattr(type(self), name, None), cached_property)
        }

    def _cdf(self, shares: Array) -> Array:
        if len(self.taxa) == 2:
            return self.margin(self.taxa[0]).cdf(shares[:, 0])
        return self._empirical_cdf(shares[:, :-1])

    def _probability(self, box: Box, rng: np.random.Generator, effort: float = 1.0) -> Probability:
        """The chance of `box`, with the share `effort` of the usual work."""
        if (settled := box.settled(self._can_be_absent())) is not None:
            return settled
        if len(box.places) == 1 and (found := self._one_taxon(box)):
            return found
        count = partial(by_counting, self.sample_compositions, box, rng)
        if count(1).value > _COMMON or (form := self._normal_form(box)) is None:
            return count(effort * min(_COUNTED_CELLS, _COUNTED_DRAWS * box.parts))
        return by_splitting(form, rng, effort)

    def _one_taxon(self, box: Box) -> Probability | None:
        """The chance of an event on one taxon, if it can be had without drawing."""
        margin = self._exact_margin(box.places[0])
        return from_margin(margin, box) if margin else None

    def _exact_margin(self, place: int) -> Marginal | None:
        """The margin, if it is known well enough to give the chances of its far tails."""
        return None

    def _approximate_margin(self, place: int) -> Marginal:
        return SampledMarginal(self._fixed_draws[:, place])

    def _normal_form(self, box: Box) -> NormalForm | None:
        """The parts that `box` bounds as a function of independent normals, if there is one."""
        return None

    def _can_be_absent(self) -> list[bool]:
        return [self.support != "positive"] * len(self.taxa)

    @cached_property
    def _empirical_cdf(self) -> Callable[[Array], Array]:
        """Of fewer draws than for margins: every row is compared with all of them."""
        from cotaxa.families.empirical_cdf import EmpiricalCdf  # numba is slow to import

        size = int(np.clip(2**18 // len(self.taxa), 2**12, 2**15))
        return EmpiricalCdf(self.sample_compositions(size, rng=0)[:, :-1])

    @cached_property
    def _fixed_draws(self) -> Array:
        return self.sample_compositions(self._fixed_size, rng=0)

    @property
    def _fixed_size(self) -> int:
        return int(np.clip(2**20 // len(self.taxa), 2**13, 2**16))
