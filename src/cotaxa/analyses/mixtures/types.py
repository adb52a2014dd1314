"""Community types: how many describe the samples, and whether they are distinct."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from cotaxa.analyses.arguments import as_dataset, depths_of
from cotaxa.analyses.clustering import ordinate
from cotaxa.analyses.mixtures import MixtureSettings
from cotaxa.analyses.mixtures.assignment import membership_table
from cotaxa.analyses.mixtures.clusters import Grouping, grouping
from cotaxa.analyses.mixtures.drivers import contrast_table, describe, driver_table
from cotaxa.analyses.mixtures.equalities import Equalities, find_equalities
from cotaxa.analyses.mixtures.reads import CountSource, read_counts
from cotaxa.analyses.mixtures.resampling import heldout_logliks, recovery
from cotaxa.analyses.mixtures.selection import default_k, selection_table
from cotaxa.analyses.mixtures.separation import Separation, normal_scores, separation_test
from cotaxa.analyses.monte_carlo import LEVEL
from cotaxa.arrays import Array, BoolArray, IntArray
from cotaxa.errors import CotaxaError
from cotaxa.families.base import Data, Taxon
from cotaxa.families.composition import as_amounts
from cotaxa.families.counts.dirichlet_cells import Cells, log_coefficients
from cotaxa.families.counts.dirichlet_multinomial import typical_depths
from cotaxa.families.counts.mixture.criteria import Criteria, criteria
from cotaxa.families.counts.mixture.em import MixtureEM, MixtureParameters, log_joint, normalise
from cotaxa.families.counts.mixture.model import DMMixture, check_k, in_order
from cotaxa.families.counts.mixture.search import THOROUGH, ladder
from cotaxa.parallel import run_tasks
from cotaxa.seeds import Seed, rng_for, root_seed
from cotaxa.study.dataset import Dataset
from cotaxa.study.design import Column, Design, Subject
from cotaxa.study.subjects import deal_folds
from cotaxa.tables.table import Table
from cotaxa.tables.transforms import refuse_transformed

FEWEST_TO_CUT = 20
"""With fewer subjects, sampled repeatedly, the parts of a continuum are sets of individuals."""
STABLE = 0.75
"""The least mean Jaccard index of a stable type."""

Start: TypeAlias = list[tuple[Criteria, MixtureParameters]]
"""One search for each k."""


@dataclass(frozen=True, eq=False)
class CommunityTypes:
    """The chosen mixture, and what was learnt about it. Types are numbered from 1, as `cluster`."""

    mixture: DMMixture
    separation: Separation
    selection: pd.DataFrame
    """The criteria for each k."""
    assignments: pd.DataFrame
    """Each sample's likeliest type, and its probability of each."""
    clusters: pd.DataFrame
    """Each type's size, stability and description."""
    drivers: pd.DataFrame
    """Each taxon in each type, against the other samples."""
    contrasts: pd.DataFrame
    """Each taxon between every two types."""
    ordination: pd.DataFrame
    """Each sample's type, `axis_1` and `axis_2`: principal components of the normal scores."""
    explained: tuple[float, ...]
    """The two axes' shares of the variance."""
    grouping: Grouping | None
    """The types against the group, if there is one."""
    equalities: Equalities
    subjects: int
    counts_from: CountSource

    @property
    def pvalue(self) -> float:
        """Of the hypothesis that the samples are from one continuous population."""
        return self.separation.pvalue

    @property
    def distinct(self) -> bool:
        """Whether the samples are more clustered than one continuous population would be."""
        return self.pvalue <= LEVEL

    @property
    def descriptions(self) -> list[str]:
        return list(self.clusters["description"])


def find_types(
    counts: Table | Data,
    *,
    subject: Subject = None,
    group: Column | None = None,
    design: Design | None = None,
    depths: ArrayLike | None = None,
    rng: Seed = None,
    threads: int = 1,
    **settings: Any,
) -> CommunityTypes:
    """Find community types, and test whether they are distinct or parts of a continuum.

    Parameters
    ----------
    counts : Table, DataFrame or array of shape (n_samples, n_taxa)
        Read counts, or proportions whose counts can be recovered or whose `depths` are given.
    subject : Series, DataFrame or False, optional
        Whose sample each is. A type must then predict other subjects, so one person's repeats
        do not make one. By default, it is sought in a `Table`'s metadata.
    group : Series, optional
        Categories to test the types against, by permuting whole subjects.
    design : Design, optional
        One that is already settled, in place of `subject` and `group`.
    depths : int or Series, optional
        For proportions, the reads of each sample.
    rng : int or Generator, optional
        The source of randomness.
    threads : int, default 1
        Cores to use. They do not change the result.
    **settings
        Those of the `mixtures` stage, such as `k`, `max_k`, `starts` and `resamples`.

    Returns
    -------
    CommunityTypes
        Its `mixture` has the chosen k. If `distinct` (`pvalue` is at most 0.05), the samples are
        more clustered than one continuous population would be; otherwise the types are a
        continuum, cut into k parts. `descriptions`, `contrasts`, `ordination`, `assignments`
        and `grouping` describe them.

    Notes
    -----
    k has the lowest Laplace criterion among the Dirichlet-multinomial mixtures that predict
    held-out subjects better than every smaller one. The test is a parametric bootstrap from one
    population that may lie along a gradient. See docs/methods/mixtures.md.

    Examples
    --------
    >>> two = DMMixture([0.6, 0.4], [[9, 9, 9, 1, 1, 1, 3, 3], [1, 1, 1, 9, 9, 9, 3, 3]])
    >>> types = find_types(two.sample(80, rng=0), rng=0, max_k=3, resamples=2)
    >>> types.mixture.k, types.distinct
    (2, True)
    """
    data = counts.data if isinstance(counts, Table) else counts
    values, taxa = as_amounts(data)
    chosen = MixtureSettings(**settings)
    given = chosen.depth if depths is None else depths_of(data, depths, len(values))
    dataset = as_dataset(counts, subject=subject, group=group, design=design)
    refuse_transformed(dataset.table.matrix)
    plan = TypeSearch(dataset, *read_counts(values, given), taxa, chosen, root_seed(rng))
    return plan.combine(run_tasks(plan.tasks(), "Fitting mixtures", threads=threads), threads)


@dataclass(frozen=True, eq=False)
class TypeSearch:
    """`find_types`, as tasks that can be spread over jobs, and a step that combines them."""

    dataset: Dataset
    counts: IntArray
    counts_from: CountSource
    taxa: tuple[Taxon, ...]
    settings: MixtureSettings
    seed: int

    def tasks(self) -> list[Callable[[], Start | Array]]:
        """The starts, then the folds. Each covers every k."""
        check_k(self.settings.k or 1, len(self.counts))
        folds = range(self._folds.max() + 1 if self._folds.any() else 0)
        starts = range(self.settings.starts)
        # A worker gets a copy of all that its task holds, so none holds `self`.
        given = self.counts, self._largest_k, self.seed
        return [
            *(partial(_start, *given, number) for number in starts),
            *(partial(_fold, *given, self._folds == number, number) for number in folds),
        ]

    def combine(self, results: Sequence[Start | Array], threads: int = 1) -> CommunityTypes:
        table, design, counts = self.dataset.table, self.dataset.design, self.counts
        selection, mixture, separation = self._choose(results)
        k, cells = mixture.k, Cells.of(counts)
        memberships = normalise(
            log_joint(cells, MixtureParameters(mixture.weights, mixture.alpha))
        )[0].T
        labels, units, seed = memberships.argmax(axis=1), design.units, self.seed

        def resample(number: int) -> Array:
            rng = rng_for(seed, "mixture resample", number)
            return recovery(counts[deal_folds(units, 2, rng) == 0], cells, labels, k, rng)

        resamples = range(self.settings.resamples if k > 1 and design.n_units > 1 else 0)
        recoveries = run_tasks(
            [partial(resample, n) for n in resamples], "Resampling", threads=threads
        )
        crossed = None
        with threadpool_limits(1):
            drivers = driver_table(mixture, memberships, table)
            axes = ordinate(normal_scores(counts, rng_for(self.seed, "ordination")), 2)
        if design.group is not None:
            crossed = grouping(labels, k, design.group, design.units, rng_for(self.seed, "types"))

        assignments = membership_table(memberships, table.sample_ids)
        clusters = _cluster_table(mixture, labels, design.units, recoveries)
        first, second = axes.coordinates.T
        return CommunityTypes(
            mixture=mixture,
            separation=separation,
            selection=selection,
            assignments=assignments,
            clusters=clusters.assign(description=describe(drivers, table)),
            drivers=drivers,
            contrasts=contrast_table(memberships, table),
            ordination=assignments[["sample_id", "cluster"]].assign(axis_1=first, axis_2=second),
            explained=tuple(axes.explained.tolist()),
            grouping=crossed,
            equalities=find_equalities(
                mixture,
                counts,
                rng=rng_for(self.seed, "equalities"),
                population=self.settings.population,
                generations=self.settings.generations,
                threads=threads,
            ),
            subjects=design.n_units,
            counts_from=self.counts_from,
        )

    def _choose(
        self, results: Sequence[Start | Array]
    ) -> tuple[pd.DataFrame, DMMixture, Separation]:
        starts = zip(*results[: self.settings.starts], strict=True)
        best = [max(found, key=lambda each: each[0].log_posterior) for found in starts]
        heldout = np.full((len(best), len(self.counts)), np.nan)
        for number, logliks in enumerate(results[self.settings.starts :]):
            heldout[:, self._folds == number] = logliks
        subjects = self.dataset.design.units
        selection = selection_table([scores for scores, _ in best], heldout, subjects)
        k = self.settings.k or default_k(selection)
        if np.isnan(best[k - 1][0].laplace):
            raise CotaxaError(
                f"The best mixture of {k} components leaves one empty. Set mixtures.k to "
                f"{default_k(selection)}, or leave it out."
            )
        separation = Separation(1.0, np.nan, np.empty(0), 0)
        if k > 1:
            with threadpool_limits(1):
                separation = separation_test(self.counts, subjects, rng_for(self.seed, "gaps"))
        few_repeated = self.dataset.design.n_units < min(FEWEST_TO_CUT, len(subjects))
        if few_repeated and separation.pvalue > LEVEL and not self.settings.k:
            k = 1
        mixture = DMMixture(*in_order(best[k - 1][1]), self.taxa, typical_depths(self.counts))
        return selection.assign(chosen=selection["k"] == k), mixture, separation

    @property
    def _largest_k(self) -> int:
        return max(min(self.settings.max_k, len(self.counts)), self.settings.k or 1)

    @cached_property
    def _folds(self) -> IntArray:
        rng = rng_for(self.seed, "mixture folds")
        return deal_folds(self.dataset.design.units, self.settings.folds, rng)


def _start(counts: IntArray, largest_k: int, seed: int, number: int) -> Start:
    em, coefficient = MixtureEM(counts), float(log_coefficients(counts).sum())
    fits = ladder(em, range(1, largest_k + 1), rng_for(seed, "mixture", number), THOROUGH)
    return [(criteria(em.cells, fit, coefficient), fit.parameters) for fit in fits]


def _fold(counts: IntArray, largest_k: int, seed: int, held: BoolArray, number: int) -> Array:
    rng = rng_for(seed, "mixture fold", number)
    return heldout_logliks(counts[~held], counts[held], largest_k, rng)


def _cluster_table(
    model: DMMixture, clusters: IntArray, subjects: IntArray, recoveries: list[Array]
) -> pd.DataFrame:
    jaccard = pd.DataFrame(recoveries, columns=range(model.k), dtype=float)
    return pd.DataFrame(
        {
            "cluster": np.arange(1, model.k + 1),
            "weight": model.weights,
            "samples": np.bincount(clusters, minlength=model.k),
            "subjects": [len(np.unique(subjects[clusters == g])) for g in range(model.k)],
            "alpha_sum": model.alpha.sum(axis=1),
            "stability": jaccard.mean(),
            "stability_se": jaccard.sem(),
            "stable": jaccard.mean() >= STABLE,
        }
    )
