"""What every family of joint distributions provides."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from typing import Any, ClassVar, Literal, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cotaxa.arrays import Array
from cotaxa.errors import CotaxaError, nearest_names
from cotaxa.families.composition import Data as Data
from cotaxa.families.composition import Taxon as Taxon
from cotaxa.families.composition import as_amounts, as_composition, closure
from cotaxa.families.draws import KendallTau, share_below_each, tau_of_draws
from cotaxa.families.marginals import Marginal, SampledMarginal
from cotaxa.families.probability.events import Box, Probability, by_counting, from_margin
from cotaxa.families.probability.forms import NormalForm
from cotaxa.families.probability.resampling import with_interval
from cotaxa.families.probability.splitting import by_splitting
from cotaxa.files import PathLike, write_text
from cotaxa.seeds import Seed
from cotaxa.study.design import Column

FORMAT = 2
ZERO_MEASURE = "density of shares, with atoms at zero"
_COMMON = 0.1
"""An event that holds more of a few first draws is measured by counting."""
_COUNTED_DRAWS, _COUNTED_CELLS = 400_000, 2**23

Support: TypeAlias = Literal["positive", "zeros", "counts"]
Ranges: TypeAlias = Mapping[str, tuple[float, float]]


class FitNote(NamedTuple):
    """A sentence about a fit. If it names `taxa`, it has a `{}` in the place of each."""

    sentence: str
    taxa: tuple[Taxon, ...] = ()

    def text(self, name: Callable[[Any], str] = str) -> str:
        return self.sentence.format(*map(name, self.taxa)) if self.taxa else self.sentence


class Model(ABC):
    """An immutable fitted distribution over `taxa`. Data are `(n, D)`, with samples in rows.

    A family must fit, draw, score and describe itself. The cdf, margins, Kendall's tau and the
    chances of events then work from its draws, until it overrides a hook with something exact.
    """

    name: ClassVar[str]
    """The family's name in files and settings, such as `zero_inflated_msig`."""
    title: ClassVar[str]
    """The family's name in a sentence, such as `zero-inflated MSIG`."""
    support: ClassVar[Support]
    """What `fit` takes: compositions without zeros, compositions that may have them, or counts."""
    measure: ClassVar[str] = "density of shares"
    """What `logpdf` is the log of. Likelihoods compare only on the same measure and data."""
    fitted_by_default: ClassVar[bool] = True
    """Whether the `models` stage fits the family without being asked to."""
    pairwise: ClassVar[bool] = False
    """Whether the family has a parameter for every pair of taxa."""
    extrapolates: ClassVar[bool] = True
    """Whether its parameters fix its tails. If not, the tails beyond the table are a guess."""
    ranges: ClassVar[Ranges] = {"alpha": (0, np.inf)}
    """The range of each bounded kind of parameter: `alpha` stands for every `alpha[taxon]`."""
    chances: ClassVar[tuple[str, ...]] = ()
    """The kinds of parameter that are the chance of an event in one sample."""

    taxa: tuple[Taxon, ...]

    @classmethod
    @abstractmethod
    def fit(cls, y: Data, *, rng: Seed = None) -> Self:
        """Fit the family to `y`, or raise `ConvergenceError`."""

    def refit(self, y: Data, *, rng: Seed = None) -> Self:
        """Fit new data by the whole procedure, options included, that gave this model.

        Parameters
        ----------
        y : DataFrame or array of shape (n_samples, n_taxa)
            Shares that sum to 1 in each row, or read counts for a family of counts.
        rng : int or Generator, optional
            The source of randomness.

        Returns
        -------
        Model
            A new model of the same family.

        Examples
        --------
        >>> from cotaxa import Dirichlet
        >>> model = Dirichlet([1.0, 2.0])
        >>> model.refit(model.sample(5000, rng=0)).alpha.round()
        array([1., 2.])
        """
        return type(self).fit(y, rng=rng)

    def reestimate(self, y: Data, *, rng: Seed = None) -> Self:
        """Like `refit`, but keep the form that was chosen, so `parameters` keeps its names.

        Parameters
        ----------
        y : DataFrame or array of shape (n_samples, n_taxa)
            Shares that sum to 1 in each row, or read counts for a family of counts.
        rng : int or Generator, optional
            The source of randomness.

        Returns
        -------
        Model
            A new model of the same family and form.

        Examples
        --------
        >>> from cotaxa import Dirichlet
        >>> model = Dirichlet([1.0, 2.0])
        >>> list(model.reestimate(model.sample(50, rng=0)).parameters().index)
        ['alpha[0]', 'alpha[1]']
        """
        return self.refit(y, rng=rng)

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

    @abstractmethod
    def logpdf(self, y: Data) -> Array:
        """The log density of each sample, on the measure that the family's docstring names.

        Parameters
        ----------
        y : DataFrame or array of shape (n_samples, n_taxa)
            Shares that sum to 1 in each row, or read counts for a family of counts. A DataFrame's
            columns are matched to the model's taxa by name.

        Returns
        -------
        ndarray of shape (n_samples,)
            For counts, the log probability given the depth, with the multinomial coefficient.

        Examples
        --------
        >>> from cotaxa import Dirichlet
        >>> Dirichlet([2.0, 1.0]).logpdf([[0.25, 0.75]]).round(3)
        array([-0.693])
        """

    def loglik(self, y: Data) -> float:
        """The log likelihood of independent samples.

        Parameters
        ----------
        y : DataFrame or array of shape (n_samples, n_taxa)
            Shares that sum to 1 in each row, or read counts for a family of counts. A DataFrame's
            columns are matched to the model's taxa by name.

        Returns
        -------
        float
            The sum of `logpdf`. It compares only between families of one `measure`.

        Examples
        --------
        >>> from cotaxa import Dirichlet
        >>> round(Dirichlet([2.0, 1.0]).loglik([[0.25, 0.75], [0.25, 0.75]]), 3)
        -1.386
        """
        return float(self.logpdf(y).sum())

    @abstractmethod
    def parameters(self) -> pd.Series:
        """The fitted parameters that a user may want an interval for.

        Returns
        -------
        Series
            By name, such as `alpha[taxon]`.

        Examples
        --------
        >>> from cotaxa import Dirichlet
        >>> Dirichlet([1.0, 2.0]).parameters().to_dict()
        {'alpha[0]': 1.0, 'alpha[1]': 2.0}
        """

    def parameter_bounds(self) -> tuple[Array, Array]:
        """The range of each of `parameters`.

        Returns
        -------
        low, high : ndarray
            The least and the greatest values, which may be infinite.

        Examples
        --------
        >>> from cotaxa import Dirichlet
        >>> Dirichlet([1.0, 2.0]).parameter_bounds()
        (array([0., 0.]), array([inf, inf]))
        """
        kinds = [name.partition("[")[0] for name in self.parameters().index]
        low, high = np.array([self.ranges.get(kind, (-np.inf, np.inf)) for kind in kinds], float).T
        return low, high

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences on what a reader should know about this fit, which name taxa by id."""
        return tuple(note.text() for note in self.fit_notes)

    @property
    def fit_notes(self) -> tuple[FitNote, ...]:
        """The same, with their taxa as data."""
        return ()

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

    def probability(
        self,
        above: Mapping[Any, float] | None = None,
        below: Mapping[Any, float] | None = None,
        *,
        absent: Iterable[Taxon] = (),
        table: Data | None = None,
        subject: Column | None = None,
        rng: Seed = None,
    ) -> Probability:
        """The chance that some taxa's shares are all within limits.

        For a family of counts these are observed shares, count / depth, at the model's depths.

        Parameters
        ----------
        above, below : dict, optional
            For some taxa, the share that each must exceed, or must not exceed.
        absent : list, optional
            Taxa whose share must be zero.
        table : DataFrame or array of shape (n_samples, n_taxa), optional
            The data that the model was fitted to. The answer then has an interval, from 20 refits.
        subject : Series, optional
            Whose sample each row of `table` is. A subject's samples are resampled together.
        rng : int or Generator, optional
            The source of randomness.

        Returns
        -------
        Probability
            Its `value`, `standard_error` and `method`. An event too rare to be reached has an
            `upper_bound`. With `table`, `ci_low` and `ci_high` are a 95% interval for the
            uncertainty of the fit, which the standard error leaves out.

        Examples
        --------
        >>> from cotaxa import Dirichlet
        >>> round(Dirichlet([1.0, 2.0]).probability(above={0: 0.9}).value, 6)
        0.01
        """
        if isinstance(absent, str):
            absent = [absent]
        ceilings = [*(below or {}).items(), *((taxon, 0.0) for taxon in absent)]
        box = Box.of(self.place, len(self.taxa), (above or {}).items(), ceilings)
        if table is None and subject is not None:
            raise CotaxaError("subject describes the rows of a table. Give that table too.")
        generator = np.random.default_rng(rng)
        found = self._probability(box, generator)
        return (
            found if table is None else with_interval(found, self, box, table, subject, generator)
        )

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

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """The family's own fields of a saved model.

        Returns
        -------
        dict
            Of JSON values.

        Examples
        --------
        >>> from cotaxa import Dirichlet
        >>> Dirichlet([1.0, 2.0]).to_dict()
        {'alpha': [1.0, 2.0]}
        """

    @classmethod
    @abstractmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        """The model that `to_dict` described.

        Parameters
        ----------
        fields : dict
            The family's own fields, and `taxa`.

        Returns
        -------
        Model

        Examples
        --------
        >>> from cotaxa import Dirichlet
        >>> Dirichlet.from_dict({"alpha": [1, 2], "taxa": ["a", "b"]}).taxa
        ('a', 'b')
        """

    def to_json(self, labels: Mapping[Any, str] | None = None) -> str:
        """The text of a saved model.

        Parameters
        ----------
        labels : dict, optional
            The name by which people know each taxon. Commands accept these beside the ids.

        Returns
        -------
        str
            JSON, which starts with the format's number and the family's name.

        Examples
        --------
        >>> from cotaxa import Dirichlet
        >>> Dirichlet([1.0, 2.0]).to_json()
        '{"format": 2, "family": "dirichlet", "taxa": [0, 1], "alpha": [1.0, 2.0]}'
        """
        head = {"format": FORMAT, "family": self.name, "taxa": list(self.taxa)}
        if labels is not None:
            head["labels"] = [str(labels.get(taxon, taxon)) for taxon in self.taxa]
        return json.dumps(head | self.to_dict(), allow_nan=False)

    def save(self, path: PathLike, labels: Mapping[Any, str] | None = None) -> None:
        """Write the model as JSON, for `cotaxa.load_model` and the commands.

        Parameters
        ----------
        path : str or Path
            The file, which is replaced if it exists.
        labels : dict, optional
            The name by which people know each taxon. Commands accept these beside the ids.

        Examples
        --------
        >>> from cotaxa import Dirichlet
        >>> Dirichlet([1.0, 2.0]).save("model.json")  # doctest: +SKIP
        """
        write_text(self.to_json(labels) + "\n", path)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out of a pickle what can be computed again."""
        return {
            name: value
            for name, value in vars(self).items()
            if not isinstance(getattr(type(self), name, None), cached_property)
        }

    def _set(self, **fields: object) -> None:
        """Replace fields by their checked forms, while a frozen family is being made."""
        vars(self).update(fields)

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


class CountModel(Model):
    """A family that is fitted to read counts, and draws them."""

    support: ClassVar[Support] = "counts"
    measure: ClassVar[str] = "probability of counts"

    @abstractmethod
    def sample(self, n: int, rng: Seed = None, *, depths: ArrayLike | None = None) -> Any:
        """Draw independent samples of read counts.

        Parameters
        ----------
        n : int
            How many samples to draw.
        rng : int or Generator, optional
            The source of randomness.
        depths : int or array of shape (n,), optional
            The reads of each sample. By default they are like the fitted table's.

        Returns
        -------
        ndarray of shape (n, n_taxa)
            Counts.

        Examples
        --------
        >>> from cotaxa import DirichletMultinomial
        >>> DirichletMultinomial([1.0, 2.0]).sample(2, rng=0, depths=[5, 70]).sum(axis=1)
        array([ 5, 70])
        """

    def sample_compositions(self, n: int, rng: Seed = None) -> Array:
        return closure(self.sample(n, rng))
