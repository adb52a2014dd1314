"""The samples and taxa from which effects are estimated, and their scores."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from cotaxa.arrays import Array, BoolArray
from cotaxa.errors import CotaxaError
from cotaxa.latent.scores import Scores, as_reads, scores_given
from cotaxa.study.design import Design
from cotaxa.study.terms import NothingTestedError

FEWEST_SUBJECTS = 3
FEWEST_TAXA = 5
MOST_TAXA = 50_000
MOST_CYCLES = 50
ROUGH = 0.01
"""The tolerance of the margins. A test is valid on any scores, so rough ones will do."""
NEGLIGIBLE = 1e-20
"""A share below this counts as a zero, which keeps logarithms in range."""


@dataclass(frozen=True)
class Samples:
    """The samples that have reads and every value, and the taxa that vary in enough of them."""

    design: Design
    reads: Array
    totals: Array
    """Of all taxa, whether tested or not."""
    scores: Scores
    lacks: pd.Series
    """For each of the table's samples, what it lacks, or nothing."""
    reasons: pd.Series
    """For each of the table's taxa, why it is set aside, or nothing."""

    @classmethod
    def of(cls, values: Array, design: Design) -> Self:
        lacks = _lacks(values, design)
        rows = (lacks == "").to_numpy()
        if not rows.any():
            raise NothingTestedError(f"No sample is left: most lack {lacks.mode()[0]}.")
        if not rows.all():
            values, design = values[rows], design.take(rows)
        if (tiny := (values > 0) & (values < NEGLIGIBLE * values.sum(axis=1)[:, None])).any():
            values = np.where(tiny, 0, values)
        reads = as_reads(values)
        totals = reads.sum(axis=1)
        reasons = _reasons(reads, totals, design)
        tested = (reasons == "").to_numpy()
        if tested.sum() < FEWEST_TAXA:
            raise NothingTestedError(
                f"Estimating effects needs at least {FEWEST_TAXA} taxa that vary and occur in "
                f"{FEWEST_SUBJECTS} subjects, and there are {tested.sum()}."
            )
        if tested.sum() > MOST_TAXA:
            raise CotaxaError(
                f"Estimating effects takes at most {MOST_TAXA:,} taxa, and this table has "
                f"{tested.sum():,}. Filter by prevalence, or collapse to a higher rank."
            )
        reads = reads if tested.all() else reads[:, tested]
        scale = totals if design.load is None else totals / checked_load(design.load)
        return cls(
            design,
            reads,
            totals,
            scores_given(reads, np.log(scale)[:, None], ROUGH),
            lacks,
            reasons,
        )

    @cached_property
    def present(self) -> Array:
        """1 where a taxon has reads, and else 0."""
        return (self.reads > 0).astype(np.float64)

    @cached_property
    def prevalence(self) -> Array:
        return np.asarray(self.present.mean(axis=0))

    @cached_property
    def logs(self) -> Array:
        """Of the reads over the scale, where a zero is half a read."""
        logs: Array = np.maximum(self.reads, 0.5)
        np.log(logs, out=logs)
        logs -= self.scores.scale
        return logs

    @cached_property
    def visible(self) -> Array:
        """How far the `logs` move for each unit of the scores, whose mean is 0."""
        values = self.scores.values
        products = np.einsum("ij,ij->j", values, self.logs)
        return np.asarray(products / np.einsum("ij,ij->j", values, values))

    @property
    def tested(self) -> BoolArray:
        return np.asarray(self.reasons == "")


def _lacks(values: Array, design: Design) -> pd.Series:
    lacks = np.where(values.any(axis=1), "", "reads").astype(object)
    load = [] if design.load is None else [(design.load.name, design.load)]
    for name, column in (*design.columns.items(), *load):
        lacks[(lacks == "") & column.isna().to_numpy()] = f"a value of {name!r}"
    return pd.Series(lacks)


def _reasons(reads: Array, totals: Array, design: Design) -> pd.Series:
    present = reads > 0
    if FEWEST_SUBJECTS * 2 <= design.n_subjects < len(reads):
        present = pd.DataFrame(present).groupby(design.subjects).any().to_numpy()
    seen, shares = present.sum(axis=0), reads / totals[:, None]
    # A constant count varies as a share, and would pass for a taxon that follows depth.
    constant = (np.ptp(reads, axis=0) == 0) | (np.ptp(shares, axis=0) < 1e-12 * shares[0])
    tests = [seen == 0, constant, seen < FEWEST_SUBJECTS]
    return pd.Series(np.select(tests, ["absent", "constant", "nearly absent"], ""))


def checked_load(load: pd.Series) -> Array:
    """Loads differ severalfold. Their logarithms, and cycles of qPCR, are small and alike."""
    if load.dtype == "category" or (load <= 0).any() or load.isna().all():
        raise CotaxaError(
            f"The load {load.name!r} must hold numbers above 0, such as cells per gram, and not "
            "their logarithms. Leave a cell empty if its load is unknown."
        )
    low, high = load.quantile([0.1, 0.9])
    if 1 <= low < high <= min(MOST_CYCLES, 3 * low):
        raise CotaxaError(
            f"The load {load.name!r} mostly lies between {low:.3g} and {high:.3g}, as "
            "logarithms or Ct values do. Give the amount itself, such as cells per gram: 10^x for "
            "log10 values, and 2^-Ct for Ct values. If it is the amount, give it in a smaller unit."
        )
    return np.asarray(load)
