"""The chance that a planned study finds a change, from studies simulated like a pilot."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Real

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri

from cotaxa.analyses.arguments import as_dataset
from cotaxa.analyses.effects import Settings
from cotaxa.analyses.effects.samples import Samples
from cotaxa.analyses.effects.scale import on_both_sides, shift_of_scale
from cotaxa.analyses.effects.sizes import loadings_of, log_abundances, secant
from cotaxa.analyses.multiple_testing import sign_q_values
from cotaxa.analyses.regression import Regression
from cotaxa.arrays import Array, IntArray
from cotaxa.errors import CotaxaError
from cotaxa.families.counts.latent_copula import LatentCopula
from cotaxa.parallel import run_tasks
from cotaxa.seeds import Seed, rng_for, root_seed
from cotaxa.study.dataset import Dataset
from cotaxa.study.design import Design, Subject
from cotaxa.study.terms import NothingTestedError
from cotaxa.tables.table import Table
from cotaxa.tables.transforms import refuse_transformed

FEWEST_SUBJECTS = 5
MOST_SUBJECTS = 100_000
LARGEST_SIMULATED = (80, 300)
"""The range of the largest size that is simulated. Beyond it, z grows with the size's root."""
MOST_SIZES = 4
"""Between so many simulated sizes, any others are interpolated."""
ROUNDS = 8
"""How often each taxon is changed in studies of each size."""
MOST_STUDIES_IN_ROUND = 20
LARGEST_FOLD = 1e6
MOST_CHANGED = 0.3
_SIZES = np.geomspace(FEWEST_SUBJECTS, MOST_SUBJECTS, 25)


@dataclass(frozen=True)
class PowerCurves:
    """Each taxon's chance of being selected, for any number of subjects in each arm."""

    taxa: pd.Index
    sizes: IntArray
    strengths: Array
    """Sizes by taxa: the mean z of a taxon's change, over the root of the size."""
    fold: float
    changed: float
    fdr: float

    def at(self, subjects: ArrayLike) -> Array:
        """Subjects by taxa."""
        sizes = np.atleast_1d(np.asarray(subjects, dtype=np.float64))
        z = self._mean_z(sizes)
        cuts = np.interp(np.log(sizes), np.log(_SIZES), self._cuts)
        return np.asarray(ndtr(z - cuts[:, None]) * (z > 0))

    def _mean_z(self, sizes: Array) -> Array:
        weights = [np.interp(np.log(sizes), np.log(self.sizes), e) for e in np.eye(len(self.sizes))]
        return np.asarray(np.transpose(weights) @ self.strengths * np.sqrt(sizes)[:, None])

    @cached_property
    def _cuts(self) -> list[float]:
        """At each of `_SIZES`, the z at which a taxon is selected among typical others."""
        tested = self.strengths[-1] > 0
        changed = max(round(self.changed * tested.sum()) - 1, 0)
        nulls, noise = (ndtri(_middles(k)) for k in (max(tested.sum() - changed - 1, 0), 20))

        def cut(means: Array) -> float:
            others = np.r_[nulls, np.quantile(means[:, None] + noise, _middles(changed))]
            excess = lambda z: sign_q_values(np.append(others, z), least=1)[-1] - self.fdr  # noqa: E731
            return float(brentq(excess, 0, 40, xtol=0.01))

        return [cut(z[tested] if tested.any() else z) for z in self._mean_z(_SIZES)]

    def needed(self, target: float) -> Array:
        """For each taxon, the subjects in each arm that reach `target`, or NaN if too many."""
        sizes = np.unique(np.geomspace(FEWEST_SUBJECTS, MOST_SUBJECTS, 400).round())
        enough = self.at(sizes) >= target
        return np.where(enough.any(axis=0), sizes[enough.argmax(axis=0)], np.nan)

    def table(self, subjects: IntArray, target: float) -> pd.DataFrame:
        rows = pd.MultiIndex.from_product([subjects, self.taxa], names=["subjects", "taxon"])
        return rows.to_frame(index=False).assign(
            power=self.at(subjects).ravel(),
            subjects_needed=np.tile(self.needed(target), len(subjects)),
            fold=self.fold,
            share_changed=self.changed,
        )


def power(
    pilot: Table | pd.DataFrame | ArrayLike,
    subjects: int | Sequence[int],
    fold: float,
    *,
    subject: Subject = None,
    design: Design | None = None,
    changed: float = 0.1,
    fdr: float = 0.05,
    target: float = 0.8,
    rng: Seed = None,
) -> pd.DataFrame:
    """Estimate the chance that `effects` finds each taxon's change in a study of two arms.

    Parameters
    ----------
    pilot : DataFrame or array of shape (n_samples, n_taxa)
        Counts or proportions, from samples like those of the planned control arm.
    subjects : int or list of int
        The subjects in each arm, who give one sample each.
    fold : float
        The change, as a ratio: 4 is a fourfold rise, and 0.25 a fourfold fall.
    subject : Series or DataFrame, optional
        Whose sample each of the pilot's is, or a column for each level of grouping.
    design : Design, optional
        The pilot's settled design, in place of `subject`.
    changed : float, default 0.1
        The share of taxa that are assumed to change, all by `fold`. With more, each is easier to
        find at a given false discovery rate.
    fdr : float, default 0.05
        The planned false discovery rate.
    target : float, default 0.8
        The power that `subjects_needed` gives.
    rng : int or Generator, optional
        The source of randomness.

    Returns
    -------
    DataFrame
        `subjects`, `taxon`, `power`, and `subjects_needed` in each arm, which is NaN above
        100,000. `fold` and `share_changed` repeat the assumptions.

    Notes
    -----
    Studies are drawn from a `LatentCopula` fitted to the pilot, changed, and analysed by `effects`.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> pilot = rng.poisson(rng.lognormal(4, 1, (40, 6)))
    >>> power(pilot, subjects=40, fold=0.25, changed=0.2, rng=0)["power"].mean().round().item()
    1.0
    """
    sizes = checked_plan(subjects, fold, changed, target)
    dataset = as_dataset(pilot, subject=subject, design=design)
    curves = simulate(dataset, sizes, fold, changed=changed, fdr=fdr, rng=rng)
    if not isinstance(pilot, Table):
        curves = replace(curves, taxa=pd.DataFrame(pilot).columns.to_flat_index())
    return curves.table(sizes, target)


def checked_plan(subjects: ArrayLike, fold: float, changed: float, target: float) -> IntArray:
    """The distinct numbers of subjects, if the whole plan makes sense."""
    sizes = np.ravel(subjects)
    is_whole = sizes.size and sizes.dtype.kind in "iuf" and (sizes == sizes.round()).all()
    if not (is_whole and sizes.min() >= FEWEST_SUBJECTS and sizes.max() <= MOST_SUBJECTS):
        raise CotaxaError(
            f"The subjects in each arm are {subjects!r:.60}. Give whole numbers from "
            f"{FEWEST_SUBJECTS} to {MOST_SUBJECTS:,}."
        )
    if not (isinstance(fold, Real) and 1 / LARGEST_FOLD <= fold <= LARGEST_FOLD and fold != 1):
        raise CotaxaError(
            f"The fold change is {fold!r}. Give a ratio other than 1, and not its logarithm: 4 for "
            "a fourfold rise, or 0.25 for a fourfold fall."
        )
    for name, value, most in (
        ("share of changed taxa", changed, MOST_CHANGED),
        ("target", target, 0.99),
    ):
        if not (isinstance(value, Real) and 0 < value <= most):
            raise CotaxaError(f"The {name} is {value!r}. Give a number above 0, up to {most}.")
    return np.asarray(pd.unique(sizes), dtype=np.int64)


def simulate(
    pilot: Dataset, subjects: IntArray, fold: float, *, changed: float, fdr: float, rng: Seed
) -> PowerCurves:
    fdr, seed, frame = Settings(fdr=fdr).fdr, root_seed(rng), pilot.table.data
    refuse_transformed(pilot.table.matrix)
    samples = Samples.of(frame.to_numpy(np.float64), pilot.design)
    taxa, filled = frame.columns[samples.tested], samples.reads.any(axis=1)
    counts, units = np.ceil(samples.reads[filled]), samples.design.units[filled]
    model = LatentCopula.fit(counts, subject=units, rng=rng_for(seed, "fit"))

    largest = np.clip(subjects.max(), *LARGEST_SIMULATED)
    sizes = np.union1d(np.minimum(subjects, largest), [largest])
    if sizes.size > MOST_SIZES:
        sizes = np.unique(np.geomspace(sizes[0], largest, MOST_SIZES).round().astype(np.int64))
    studies = int(np.clip(round(1 / changed), 1, min(MOST_STUDIES_IN_ROUND, len(taxa))))
    rounds = [(size, number) for size in sizes for number in range(ROUNDS)]
    z = run_tasks(
        [
            partial(_round, model, size, fold, studies, rng_for(seed, size, number))
            for size, number in rounds
        ],
        "power",
    )
    means = np.reshape(z, (sizes.size, ROUNDS, -1)).mean(axis=1)
    strengths = np.zeros((sizes.size, frame.shape[1]))
    strengths[:, frame.columns.get_indexer(taxa)] = _pooled(means, sizes)
    return PowerCurves(frame.columns, sizes, strengths, fold, changed, fdr)


def _round(
    model: LatentCopula, size: int, fold: float, studies: int, rng: np.random.Generator
) -> Array:
    """Each taxon's z, from the one of so many studies in which it changes. Untested, it is 0."""
    taxa, treated = len(model.taxa), np.arange(2 * size) >= size
    design, z = Design(pd.DataFrame(index=range(2 * size))), np.zeros(taxa)
    matrix, arm = np.column_stack([np.ones(2 * size), treated]), np.array([0.0, 1.0])
    for changed in np.array_split(rng.permutation(taxa), studies):
        folds = np.ones((2 * size, taxa))
        folds[size:, changed] = fold
        counts = np.asarray(model.sample(2 * size, rng, fold_changes=folds), dtype=np.float64)
        try:
            samples = Samples.of(counts, design)
        except NothingTestedError:
            continue
        rows = samples.lacks == ""
        regression = Regression(matrix[rows], [], samples.scores.values, samples.present)
        found = regression.estimate(arm)
        weights = regression.weights(arm)
        refined = weights @ log_abundances(samples, regression)
        slopes = secant(found, refined, loadings_of(samples.scores))
        shift = shift_of_scale(found, slopes, 1, on_both_sides(samples.present, weights))
        every = np.zeros(taxa)
        every[samples.tested] = shift.removed(found, slopes).z
        z[changed] = every[changed] * np.sign(np.log(fold))
    return z


def _middles(count: int) -> Array:
    """Of so many equal parts of the interval from 0 to 1."""
    return (np.arange(count) + 0.5) / max(count, 1)


def _pooled(means: Array, sizes: IntArray) -> Array:
    """Strengths from mean z. The larger studies, whose means are more precise, steady the smaller.

    A taxon's strength is taken as its mean over sizes times a factor for each size, plus as much of
    its own departure from that as is not simulation noise.
    """
    roots = np.sqrt(sizes)[:, None]
    common = (means * roots).sum(axis=0) / sizes.sum()
    expected = np.outer(means @ common / (common @ common + 1e-12), common)
    spread = ((means - expected) ** 2).mean(axis=1, keepdims=True)
    kept = np.maximum(1 - 1 / ROUNDS / (spread + 1e-12), 0)
    return np.asarray(np.maximum(expected + kept * (means - expected), 0) / roots)
