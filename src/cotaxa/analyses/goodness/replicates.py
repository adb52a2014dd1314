"""The parametric bootstrap of a joint family: simulate, measure, refit, compare."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from cotaxa.analyses import monte_carlo
from cotaxa.analyses.goodness.discrepancy import Gaps, detectable, gaps, joined, score
from cotaxa.analyses.goodness.indirect_inference import fit_true_compositions
from cotaxa.analyses.goodness.measurement import Measurement
from cotaxa.analyses.goodness.misfit import Envelope, envelope, misfit_table, summarise
from cotaxa.analyses.monte_carlo import LEVEL, tail_share
from cotaxa.analyses.ranks import paired_taxa
from cotaxa.arrays import Array
from cotaxa.families.base import Model
from cotaxa.families.copulas.em import fit_by_em, is_two_stage
from cotaxa.families.resamples import retried
from cotaxa.seeds import rng_for

LEAST_REFERENCE = 400
HOPELESS = 3.0
"""A misfit is plain when the data lie this many standard deviations beyond all other tables."""
SCREENED = (99, 199)
"""The least and the most tables that the data are first set against."""
CONTROLS = 2
"""So many of those are refitted replicates, which show any bias of the fit."""
BAND_TABLES = 79
BAND_CELLS = 2**16

Runner: TypeAlias = Callable[[Sequence[Callable[[], Any]]], list[Any]]


def in_turn(tasks: Sequence[Callable[[], Any]]) -> list[Any]:
    """The runner for work that is itself one of many parallel tasks."""
    return [task() for task in tasks]


@dataclass(frozen=True)
class FitTest:
    """The outcome of `goodness_of_fit`."""

    statistic: float
    pvalue: float
    """(b + 1) / (m + 1), where b of the m replicates fit at least as badly as the data."""
    null_distribution: Array
    """The statistic of each replicate. There are fewer than asked for after an early stop."""
    failed: int
    """Replicates that could not be fitted. Each was drawn again, as the data could be fitted."""
    samples: int
    """How many samples were tested: one for each subject."""


@dataclass(frozen=True)
class JointFitTest(FitTest):
    """The outcome for a joint family, which also says where it fails."""

    aspects: pd.DataFrame
    """For zeros, margins, pairs, richness, diversity and clustering: `z` and `p_adjusted`."""
    misfit: pd.DataFrame
    """What the data show and what the model expects, for each taxon and pair, worst first."""
    envelope: Envelope
    detectable: float
    """The error in one pair's rank correlation that the test would usually catch."""
    permuted: bool
    """Whether the misfit was so plain that permutations took the place of most replicates."""

    @property
    def faults(self) -> pd.DataFrame:
        """If the family is rejected, the misfits beyond chance that show in a plain measure."""
        rows = self.misfit
        outside = (rows["observed"] < rows["low"]) | (rows["observed"] > rows["high"])
        return rows[outside & (rows["p_adjusted"] <= LEVEL) & (self.pvalue <= LEVEL)]


class Replicator:
    """The gaps of the data, and of tables like them that are drawn from the fit."""

    def __init__(self, fitted: Model, shares: Array, measurement: Measurement, seed: int) -> None:
        self.shares, self.n = shares, len(shares)
        self.draws = self.n * max(2, -(-LEAST_REFERENCE // self.n))
        self.measurement = measurement
        self.seed = seed
        self.paired = paired_taxa(shares)
        self.fitted = self.source = fitted
        self.correction = None
        if measurement.adds_noise(fitted.support):
            self.correction = fit_true_compositions(
                fitted, shares, measurement, rng_for(seed, "correction")
            )
            self.source = self.correction.model
        elif is_two_stage(fitted):
            # Its draws have less spread than the data, and a refit of them would be less biased.
            self.source = fit_by_em(fitted, shares, rng_for(seed, "truncation"))

    def refit(self, shares: Array, rng: np.random.Generator) -> Model:
        if self.correction is not None:
            return self.correction.refit(shares, rng)
        return self.source.refit(self.measurement.prepare(shares, self.source.support), rng=rng)

    def compare(
        self, shares: Array, fitted: Model, rng: np.random.Generator, permutations: int = 0
    ) -> Gaps:
        """The gaps of `shares`, and of tables whose rows are swapped with draws of their depth."""
        reference = self.measurement.simulate(fitted, self.draws, rng)
        tables = rng.integers(1 + self.draws // self.n, size=(1 + permutations, self.n))
        tables[0] = 0
        return gaps(shares, reference, self.paired, tables * self.n + np.arange(self.n))

    def observed(self, permutations: int) -> Gaps:
        rng = rng_for(self.seed, "observed")
        own = self.fitted if self.correction is None else self.refit(self.shares, rng)
        return self.compare(self.shares, own, rng, permutations)

    def replicate(self, number: int) -> tuple[Gaps, int]:
        """Its gaps, and how many tables could not be fitted first."""
        rng = rng_for(self.seed, "replicate", number)

        def attempt() -> Gaps:
            shares = self.measurement.simulate(self.source, self.n, rng)
            return self.compare(shares, self.refit(shares, rng), rng)

        failure = f"The {self.source.title} cannot be tested: it could not be fitted to its draws"
        return retried(attempt, failure)

    def outcome(self, tables: Gaps, failed: int, *, permuted: bool) -> JointFitTest:
        """The test of the first of `tables`. Its ranges come from resamples of many draws."""
        scores, rng = score(tables), rng_for(self.seed, "ranges")
        statistic, null = scores.overall[0], scores.overall[1:]
        z = np.array([values[0] for values in scores.aspects.values()])
        size = self.n * max(10, BAND_CELLS // self.shares.size)
        draws = self.measurement.simulate(self.source, size, rng)
        simulated = summarise(draws, self.paired, rng.integers(size, size=(BAND_TABLES, self.n)))
        seen = summarise(self.shares, self.paired, np.arange(self.n)[None])
        return JointFitTest(
            statistic=float(statistic),
            pvalue=float(tail_share(statistic, null)),
            null_distribution=null,
            failed=failed,
            samples=self.n,
            aspects=pd.DataFrame({"z": z, "p_adjusted": tail_share(z, null)}, list(scores.aspects)),
            misfit=misfit_table(seen, simulated, scores, self.fitted.taxa, self.paired),
            envelope=envelope(seen, simulated),
            detectable=detectable(tables, scores, self.n, self.draws),
            permuted=permuted,
        )


def bootstrap(
    fitted: Model,
    shares: Array,
    measurement: Measurement,
    *,
    seed: int,
    repeats: int,
    stop_early: bool = True,
    verdict_only: bool = False,
    run: Runner = in_turn,
) -> JointFitTest:
    """Test `fitted`, which was fitted to the independent samples in `shares`.

    A fit brings its draws nearer to the data than a known model's would be. So data that lie far
    beyond all permutations with those draws are rejected without more refits. If the p-value need
    not be fine, `verdict_only` also stops when the data fit worse than all of 39 replicates.
    """
    plan = Replicator(fitted, shares, measurement, seed)
    first = plan.observed(int(np.clip(repeats, *SCREENED)) - CONTROLS if stop_early else 0)
    done = [plan.replicate(number) for number in range(CONTROLS)]
    observed = {aspect: each[:1] for aspect, each in first.items()}
    if stop_early:
        permuted = {aspect: each[1:] for aspect, each in first.items()}
        tables = joined([observed, *(each for each, _ in done), permuted])
        statistic, *null = score(tables).overall
        if statistic > max(null) + HOPELESS:
            tables = {aspect: each[: repeats + 1] for aspect, each in tables.items()}
            return plan.outcome(tables, sum(failed for _, failed in done), permuted=True)
    for look in looks(repeats) if stop_early else [repeats]:
        done += run([partial(plan.replicate, number) for number in range(len(done), look)])
        statistic, *null = score(tables := joined([observed, *(each for each, _ in done)])).overall
        if stops_at(int((null >= statistic).sum()), look, repeats, verdict_only):
            break
    return plan.outcome(tables, sum(failed for _, failed in done), permuted=False)


def looks(repeats: int) -> list[int]:
    """The numbers of replicates after which a test may stop. A refit costs more than a look."""
    return sorted({*range(19, min(repeats, 99), 10), *monte_carlo.looks(repeats)})


def stops_at(exceeding: int, replicates: int, repeats: int, verdict_only: bool) -> bool:
    """Whether the verdict is settled, when so many replicates fit as badly as the data."""
    return (
        exceeding + 1 > LEVEL * (repeats + 1)  # Besag and Clifford's rule: no rejection can follow
        or monte_carlo.settled(exceeding, replicates)
        or (verdict_only and not exceeding and replicates + 1 >= 2 / LEVEL)
    )
