"""A Gaussian copula on latent abundances, seen through closure and sequencing."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.linalg import block_diag
from scipy.special import ndtr, ndtri
from threadpoolctl import threadpool_limits

from cotaxa.arrays import Array, IntArray
from cotaxa.errors import CotaxaError, some
from cotaxa.families.base import CountModel, Data, Ranges, Taxon
from cotaxa.families.composition import (
    as_counts,
    closure,
    from_logs,
    frozen,
    named,
    require_variation,
)
from cotaxa.families.counts.covariates import Covariate, CovariateError
from cotaxa.families.counts.dirichlet_multinomial import as_depths, depths_for, typical_depths
from cotaxa.families.counts.new_samples import (
    FoldChanges,
    given_values,
    log_folds,
    repeated_subjects,
)
from cotaxa.families.counts.population import Population, fit_covariates
from cotaxa.families.probability.events import Box
from cotaxa.families.probability.forms import NormalForm
from cotaxa.families.probability.sequencing import sequenced_form
from cotaxa.latent.scores.margins import KNOTS
from cotaxa.latent.simulation.copula import Hidden, fit_copula
from cotaxa.latent.simulation.means import along
from cotaxa.matrices import clip_eigenvalues
from cotaxa.seeds import Seed
from cotaxa.study.design import Column, Design

MAX_TAXA = 4_000
_CELLS_AT_ONCE = 2**16


@dataclass(frozen=True, eq=False, init=False)
class LatentCopula(CountModel):
    """t ~ Normal(B x, R), a_j = exp(g_j(z_j)), counts ~ Multinomial(depth, a / sum(a)).

    x holds a sample's covariates and its hidden cluster, and z_j is the normal score of t_j.
    Each g_j is a rising curve, so a taxon's abundance may have any shape. A zero is an abundance
    too low for the sample's depth: zeros depend on each other, and deeper samples have fewer.
    The model holds none of the samples that it was fitted to, and no subject's name.

    >>> counts = [[90, 10, 0], [40, 55, 5], [70, 29, 1], [20, 60, 20], [85, 15, 0]]
    >>> LatentCopula.fit(counts, rng=0).sample(2, rng=1, depths=[50, 5000]).sum(axis=1)
    array([  50, 5000])
    """

    name: ClassVar[str] = "latent_copula"
    title: ClassVar[str] = "latent copula"
    pairwise: ClassVar[bool] = True
    extrapolates: ClassVar[bool] = False
    ranges: ClassVar[Ranges] = {"mean_share": (0, 1), "prevalence": (0, 1)}
    chances: ClassVar[tuple[str, ...]] = ("prevalence",)

    curves: Array
    """`(D, 65)`: g_j at z = -4, -3.875, ..., 4. It is straight between them, and flat beyond."""
    correlation: Array
    """R. It describes abundances of unknown scale: for associations, use `cotaxa.network`."""
    depths: IntArray
    """Evenly spaced quantiles of depth, between which `sample` interpolates."""
    taxa: tuple[Taxon, ...]
    population: Population | None
    """Covariates, hidden clusters and subjects. Without any, t is z."""
    gradients: int | None
    """The number of hidden gradients in R, if it was fitted."""

    def __init__(
        self,
        curves: ArrayLike,
        correlation: ArrayLike,
        depths: ArrayLike,
        taxa: Sequence[Taxon] = (),
        *,
        population: Population | None = None,
        gradients: int | None = None,
    ) -> None:
        g, r = frozen(curves), frozen(correlation)
        shaped = g.ndim == 2 and len(g) >= 2 and g.shape[1] == len(KNOTS)
        if not (shaped and np.isfinite(g).all() and (np.diff(g) >= 0).all()):
            raise CotaxaError(f"curves must hold {len(KNOTS)} rising numbers for each of 2+ taxa.")
        if not _is_correlation(r, len(g)):
            raise CotaxaError(f"correlation must be a correlation matrix of {len(g)} taxa.")
        sorted_depths = as_depths(np.sort(as_depths(depths)))
        self._set(curves=g, correlation=r, depths=sorted_depths, taxa=named(taxa, len(g)))
        self._set(population=population, gradients=_number(gradients, "gradients", 0))

    @classmethod
    def fit(
        cls,
        y: Data,
        covariates: pd.DataFrame | Column | None = None,
        subject: Column | None = None,
        *,
        gradients: int | Literal["auto"] = "auto",
        clusters: int | Literal["auto"] = "auto",
        rng: Seed = None,
    ) -> Self:
        """Fit read counts, with the study's design if there is one.

        Parameters
        ----------
        y : DataFrame or array of shape (n_samples, n_taxa)
            Read counts.
        covariates : DataFrame or Series, optional
            Groups and other categories, or numbers, matched to `y` by index. A sample that lacks
            a value is left out.
        subject : Series, optional
            Whose sample each is. The model keeps how alike a subject's samples are.
        gradients : int or "auto", default "auto"
            The number of hidden gradients, as far as the table allows so many.
        clusters : int or "auto", default "auto"
            The same for hidden clusters, such as pooled cohorts. 1 is one continuous population.
        rng : int or Generator, optional
            The source of randomness. Without it, one fixed stream is used.

        Returns
        -------
        LatentCopula

        Examples
        --------
        >>> counts = [[90, 10, 0], [80, 15, 5], [70, 29, 1], [20, 60, 20], [15, 85, 0], [9, 70, 9]]
        >>> model = LatentCopula.fit(counts, pd.DataFrame({"arm": list("aaabbb")}), rng=0)
        >>> new = model.sample(2, rng=0, covariates=pd.DataFrame({"arm": ["a", "b"]}))
        >>> bool(new[0, 0] > new[1, 0])
        True
        """
        numbers = _number(gradients, "gradients", 0), _number(clusters, "clusters", 1)
        with threadpool_limits(1):
            return cls._fit(y, rng, Hidden(*numbers), covariates, subject)

    @classmethod
    def _fit(
        cls,
        y: Data,
        rng: Seed,
        hidden: Hidden,
        covariates: pd.DataFrame | Column | None = None,
        subject: Column | None = None,
    ) -> Self:
        counts, taxa = as_counts(y)
        if len(taxa) > MAX_TAXA:
            raise CotaxaError(
                f"The latent copula takes at most {MAX_TAXA:,} taxa, not {len(taxa):,}. Filter "
                "out the rarest, or pool them to a higher rank."
            )
        declared: tuple[Covariate, ...] = ()
        terms, design = np.ones((len(counts), 1)), Design(pd.DataFrame(index=range(len(counts))))
        if covariates is not None or subject is not None:
            design = Design.parse(y, covariates=covariates, subject=subject)
            if design.complete.sum() < 2:
                raise CovariateError(
                    f"Fewer than two samples have a value of each of {some(design.covariates)}. "
                    "Fill them in, or leave a covariate out."
                )
            counts, design = counts[design.complete], design.take(design.complete)
            declared, terms = fit_covariates(design)
        require_variation(closure(counts))
        rng = np.random.default_rng(0 if rng is None else rng)
        fit = fit_copula(counts, terms[:, 1:], design.subjects, rng, hidden)
        plain = not declared and not fit.clusters.any() and design.n_subjects == len(counts)
        return cls(
            fit.curves,
            fit.correlation,
            typical_depths(counts),
            taxa,
            population=None if plain else Population.of(fit, design, declared, terms),
            gradients=fit.gradients,
        )

    def refit(self, y: Data, *, rng: Seed = None) -> Self:
        """Fit new data, without a design, and with as many gradients and clusters as this model.

        If this model has covariates, those numbers are chosen afresh, to take their place. The
        gradients are never fewer, as a smaller table would hide some.

        Parameters
        ----------
        y : DataFrame or array of shape (n_samples, n_taxa)
            Read counts.
        rng : int or Generator, optional
            The source of randomness.

        Returns
        -------
        LatentCopula

        Examples
        --------
        >>> model = LatentCopula.fit([[90, 10, 0], [40, 55, 5], [70, 29, 1]])
        >>> model.refit(model.sample(200, rng=0)).n_clusters
        1
        """
        if self.covariates or self.gradients is None:
            return self._fit(y, rng, Hidden(fewest_gradients=self.gradients or 0))
        return self._fit(y, rng, Hidden(self.gradients, self.n_clusters))

    @property
    def covariates(self) -> tuple[Covariate, ...]:
        """Those that it was fitted with. Each has a `name` and, if it is a category, `levels`."""
        return self.population.covariates if self.population else ()

    @property
    def n_clusters(self) -> int:
        """The number of hidden clusters."""
        return self.population.cluster.knots.size if self.population else 1

    @property
    def n_normals(self) -> int:
        """How many standard normals `from_normals` takes for one sample."""
        return len(self.taxa) + 1 + (len(self.covariates) + 1 if self.population else 0)

    def sample(
        self,
        n: int,
        rng: Seed = None,
        *,
        depths: ArrayLike | None = None,
        covariates: pd.DataFrame | Column | None = None,
        subject: Column | None = None,
        fold_changes: FoldChanges | None = None,
    ) -> IntArray:
        """Draw samples of read counts.

        Parameters
        ----------
        n : int
            How many samples to draw.
        rng : int or Generator, optional
            The source of randomness.
        depths : int or array of shape (n,), optional
            The reads of each sample. By default they are like those of its group and cluster.
        covariates : DataFrame or Series, optional
            A row for each new sample. Any of the model's covariates that it lacks is drawn like
            the fitted one.
        subject : array of shape (n,), optional
            Samples with one label are as alike as the fitted subjects' were. The subjects are new,
            whatever their labels. By default all samples are independent.
        fold_changes : dict or array, optional
            Factors on the true abundances, before closure: for some taxa a number or `n` numbers,
            or an array that broadcasts to (n, n_taxa).

        Returns
        -------
        ndarray of shape (n, n_taxa)
            Counts, in the order of the rows of `covariates`.

        Examples
        --------
        >>> model = LatentCopula.fit([[90, 10, 0], [40, 55, 5], [70, 29, 1], [20, 60, 20]])
        >>> model.sample(2, rng=0, depths=1000, fold_changes={0: [1e-9, 1e9]})[:, 0]
        array([   0, 1000])
        """
        rng, taxa = np.random.default_rng(rng), len(self.taxa)
        given = given_values(self.covariates, n, covariates)
        folds = log_folds(self, n, fold_changes)
        subjects = repeated_subjects(self.population, n, covariates, subject)
        if depths is not None:
            totals = depths_for(n, depths, self.depths, rng)
        elif self.population is None:
            totals = self._depths_at(rng.random(n))
        if subjects is not None:
            shared = rng.standard_normal((self.n_normals, subjects.max(initial=0) + 1))
        counts = np.empty((n, taxa), dtype=np.int64)
        size = max(256, _CELLS_AT_ONCE // taxa)
        for start in range(0, n, size):
            rows, width = slice(start, start + size), min(size, n - start)
            normals = rng.standard_normal((self.n_normals if self.population else taxa, width))
            if self.population and subjects is not None:
                normals = self.population.inherit(shared[:, subjects[rows]], normals, rng)
            z = self._scores(normals, {name: values[rows] for name, values in given.items()})
            shares = from_logs(along(self.curves, z[:taxa]).T + folds[rows])
            drawn = self.population and depths is None
            counts[rows] = rng.multinomial(
                self._depths_at(ndtr(z[taxa])) if drawn else totals[rows], shares
            )
        return counts

    def sample_covariates(
        self,
        n: int,
        rng: Seed = None,
        *,
        covariates: pd.DataFrame | None = None,
        subject: Column | None = None,
    ) -> pd.DataFrame:
        """Draw covariates like the fitted ones, to pass to `sample` and keep as metadata.

        Parameters
        ----------
        n : int
            How many samples to draw.
        rng : int or Generator, optional
            The source of randomness.
        covariates : DataFrame, optional
            Those that are already settled.
        subject : array of shape (n,), optional
            What was fixed for a fitted subject is fixed for each of these.

        Returns
        -------
        DataFrame
            A column for each of the model's covariates.

        Examples
        --------
        >>> counts = [[90, 10], [80, 15], [20, 60], [15, 85]]
        >>> model = LatentCopula.fit(counts, pd.DataFrame({"arm": list("aabb")}))
        >>> sorted(model.sample_covariates(50, rng=0)["arm"].unique())
        ['a', 'b']
        """
        rng, given = np.random.default_rng(rng), given_values(self.covariates, n, covariates)
        subjects = repeated_subjects(self.population, n, covariates, subject)
        frame = pd.DataFrame(index=range(n))
        if self.population:
            normals, shared = rng.standard_normal((2, len(self.covariates) + 1, n))
            if subjects is not None:
                normals = self.population.inherit(shared[:, subjects], normals, rng)
            values = self.population.complete(normals, given)[0]
            for covariate, each in zip(self.covariates, values, strict=False):
                frame[covariate.name] = covariate.column_of(each)
        return frame

    def from_normals(self, normals: Array) -> tuple[Array, IntArray]:
        """The true shares and the depths of samples, as a function of independent normals.

        Parameters
        ----------
        normals : ndarray of shape (n, n_normals)
            Standard normals: for each taxon, the depth, and then any covariates and the cluster.

        Returns
        -------
        shares : ndarray of shape (n, n_taxa)
            Before sequencing, which is multinomial.
        depths : ndarray of shape (n,)

        Examples
        --------
        >>> model = LatentCopula.fit([[90, 10], [40, 60], [70, 30]])
        >>> model.from_normals(np.zeros((1, model.n_normals)))[1]
        array([100])
        """
        z = self._scores(normals.T, {})
        return from_logs(along(self.curves, z[:-1]).T), self._depths_at(ndtr(z[-1]))

    def logpdf(self, y: Data) -> Array:
        raise CotaxaError(
            "The latent copula has no tractable likelihood. Compare it with other families by "
            "its held-out score."
        )

    def parameters(self) -> pd.Series:
        """Each taxon's mean share, and its chance to be seen in a sample of the median depth.

        These summaries stand in for the curves, whose scale is arbitrary.

        Returns
        -------
        Series
            `mean_share[taxon]` and `prevalence[taxon]`.

        Examples
        --------
        >>> list(LatentCopula.fit([[9, 1], [4, 6], [7, 3]]).parameters().index)
        ['mean_share[0]', 'mean_share[1]', 'prevalence[0]', 'prevalence[1]']
        """
        normals = _even_normals(self.n_normals)
        # Correlating the normals spoils their even spacing, so put it back by rank.
        z = self._scores(normals, {})[:-1]
        np.put_along_axis(z, z.argsort(axis=1), np.sort(normals[0]), axis=1)
        shares = from_logs(along(self.curves, z).T)
        with np.errstate(divide="ignore"):
            seen = -np.expm1(np.log1p(-shares) * np.median(self.depths))
        names = [f"{kind}[{taxon}]" for kind in self.ranges for taxon in self.taxa]
        return pd.Series([*shares.mean(axis=0), *seen.mean(axis=0)], index=names)

    def to_dict(self) -> dict[str, Any]:
        return {
            **{name: getattr(self, name).tolist() for name in ("curves", "correlation", "depths")},
            "gradients": self.gradients,
            "population": self.population and self.population.to_dict(),
        }

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        population = fields["population"]
        if population is not None:
            population = Population.from_dict(population, len(fields["curves"]))
        arrays = fields["curves"], fields["correlation"], fields["depths"]
        return cls(*arrays, fields["taxa"], population=population, gradients=fields["gradients"])

    def _normal_form(self, box: Box) -> NormalForm:
        others = np.isin(np.arange(len(self.taxa)), box.places, invert=True).astype(float)

        def sample(normals: Array) -> tuple[Array, IntArray]:
            shares, depths = self.from_normals(normals)
            return np.column_stack([shares[:, box.places], shares @ others]), depths

        directions = block_diag(self._root[box.places], np.eye(self.n_normals - len(self.taxa)))
        return sequenced_form(box, self.n_normals, sample, directions)

    def _scores(self, normals: Array, given: dict[str, Array]) -> Array:
        """z for each taxon, and for the depth if it has a normal. Samples are in columns."""
        taxa = len(self.taxa)
        residuals = np.vstack([self._root @ normals[:taxa], normals[taxa : taxa + 1]])
        if self.population is None:
            return residuals
        return self.population.scores(residuals, normals[taxa + 1 :], given)

    def _depths_at(self, levels: Array) -> IntArray:
        known = (np.arange(len(self.depths)) + 0.5) / len(self.depths)
        return np.rint(np.interp(levels, known, self.depths)).astype(np.int64)

    @cached_property
    def _root(self) -> Array:
        return clip_eigenvalues(self.correlation, power=0.5)


def _number(value: object, name: str, least: int) -> int | None:
    if value is None or value == "auto":
        return None
    if not isinstance(value, int | np.integer) or value < least:
        raise CotaxaError(f"{name} is {value!r}. Give 'auto', or a whole number from {least}.")
    return int(value)


@lru_cache(maxsize=2)
def _even_normals(taxa: int) -> Array:
    """A fixed Latin hypercube of normals, over which means converge quickly."""
    size = max(4000, 2**16 // taxa)
    quantiles = np.tile(ndtri((np.arange(size) + 0.5) / size), (taxa, 1))
    return frozen(np.random.default_rng(0).permuted(quantiles, axis=1))


def _is_correlation(matrix: Array, size: int) -> bool:
    return bool(
        matrix.shape == (size, size)
        and np.isfinite(matrix).all()
        and np.allclose(matrix, matrix.T)
        and np.allclose(matrix.diagonal(), 1)
        and np.linalg.eigvalsh(matrix)[0] > -1e-6
    )
