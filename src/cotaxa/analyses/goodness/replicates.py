"""The parametric bootstrap of a joint family: simulate, measure, refit, compare."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from cotaxa.analyses import monte_carlo
from cotaxa.analyses.goodness.discrepancy import Gaps, detectable, gaps, score
from cotaxa.analyses.goodness.indirect_inference import fit_true_compositions
from cotaxa.analyses.goodness.measurement import Measurement
from cotaxa.analyses.goodness.misfit import (
    Envelope,
    TableMeasures,
    envelope,
    misfit_table,
    summarise,
)
from cotaxa.analyses.monte_carlo import LEVEL, tail_share
from cotaxa.analyses.ranks import paired_taxa
from cotaxa.arrays import Array
from cotaxa.errors import ConvergenceError, CotaxaError
from cotaxa.families.base import Model
from cotaxa.families.copulas.em import fit_by_em, is_two_stage
from cotaxa.seeds import rng_for

LEAST_REFERENCE = 400
MOST_ATTEMPTS = 20
SUMMARISED = 199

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

    @property
    def faults(self) -> pd.DataFrame:
        """If the family is rejected, the misfits beyond chance that show in a plain measure."""
        rows = self.misfit
        outside = (rows["observed"] < rows["low"]) | (rows["observed"] > rows["high"])
        return rows[outside & (rows["p_adjusted"] <= LEVEL) & (self.pvalue <= LEVEL)]


class _Replicate(NamedTuple):
    gaps: Gaps
    summary: TableMeasures | None
    failed: int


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

    def compare(self, shares: Array, fitted: Model, rng: np.random.Generator) -> Gaps:
        return gaps(shares, self.measurement.simulate(fitted, self.draws, rng), self.paired, rng)

    def observed(self) -> Gaps:
        rng = rng_for(self.seed, "observed")
        own = self.fitted if self.correction is None else self.refit(self.shares, rng)
        return self.compare(self.shares, own, rng)

    def replicate(self, number: int) -> _Replicate:
        rng = rng_for(self.seed, "replicate", number)
        for failed in range(MOST_ATTEMPTS):
            shares = self.measurement.simulate(self.source, self.n, rng)
            try:
                found = self.compare(shares, self.refit(shares, rng), rng)
            except CotaxaError as error:
                reason = str(error)
            else:
                summary = summarise(shares, self.paired) if number < SUMMARISED else None
                return _Replicate(found, summary, failed)
        raise ConvergenceError(
            f"The {self.source.title} cannot be tested: it could not be refitted to "
            f"{MOST_ATTEMPTS} of its own simulated tables in a row. {reason}"
        )


def bootstrap(
    fitted: Model,
    shares: Array,
    measurement: Measurement,
    *,
    seed: int,
    repeats: int,
    stop_early: bool = True,
    hopeless: float = np.inf,
    run: Runner = in_turn,
) -> JointFitTest:
    """Test `fitted`, which was fitted to the independent samples in `shares`.

    The test also stops when the data lie `hopeless` standard deviations beyond every replicate.
    """
    plan = Replicator(fitted, shares, measurement, seed)
    observed = plan.observed()
    done: list[_Replicate] = []
    for look in monte_carlo.looks(repeats) if stop_early else [repeats]:
        done += run([partial(plan.replicate, number) for number in range(len(done), look)])
        scores = score(tables := [observed, *(each.gaps for each in done)])
        statistic, null = scores.overall[0], scores.overall[1:]
        if monte_carlo.settled(int((null >= statistic).sum()), look):
            break
        if statistic > null.max() + hopeless:
            break

    z = np.array([values[0] for values in scores.aspects.values()])
    seen = summarise(shares, plan.paired)
    simulated = [each.summary for each in done if each.summary is not None]
    return JointFitTest(
        statistic=float(statistic),
        pvalue=float(tail_share(statistic, null)),
        null_distribution=null,
        failed=sum(each.failed for each in done),
        samples=len(shares),
        aspects=pd.DataFrame({"z": z, "p_adjusted": tail_share(z, null)}, list(scores.aspects)),
        misfit=misfit_table(seen, simulated, scores, fitted.taxa, plan.paired),
        envelope=envelope(seen, simulated),
        detectable=detectable(tables, scores, plan.n, plan.draws),
    )
