"""What every family of joint distributions provides."""

import json
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from cotaxa.arrays import Array
from cotaxa.errors import CotaxaError
from cotaxa.families.composition import Data as Data
from cotaxa.families.composition import Taxon as Taxon
from cotaxa.families.composition import closure
from cotaxa.families.distribution import Distribution
from cotaxa.families.distribution import Support as Support
from cotaxa.families.probability.events import Box, Probability
from cotaxa.families.probability.resampling import with_interval
from cotaxa.files import PathLike, write_text
from cotaxa.seeds import Seed
from cotaxa.study.design import Column

FORMAT = 2
ZERO_MEASURE = "density of shares, with atoms at zero"

Ranges: TypeAlias = Mapping[str, tuple[float, float]]


class FitNote(NamedTuple):
    """A sentence about a fit. If it names `taxa`, it has a `{}` in the place of each."""

    sentence: str
    taxa: tuple[Taxon, ...] = ()

    def text(self, name: Callable[[Any], str] = str) -> str:
        return self.sentence.format(*map(name, self.taxa)) if self.taxa else self.sentence


class Model(Distribution):
    """An immutable fitted distribution over `taxa`. Data are `(n, D)`, with samples in rows.

    A family must fit, draw, score and describe itself. All else follows from its draws.
    """

    name: ClassVar[str]
    """The family's name in files and settings, such as `zero_inflated_msig`."""
    title: ClassVar[str]
    """The family's name in a sentence, such as `zero-inflated MSIG`."""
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
        if table is None:
            return found
        with threadpool_limits(1):
            return with_interval(found, self, box, table, subject, generator)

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

    def _set(self, **fields: object) -> None:
        """Replace fields by their checked forms, while a frozen family is being made."""
        vars(self).update(fields)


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
