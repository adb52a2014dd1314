"""Testing and ranking one composition's models, on samples chosen alike for every family."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from cotaxa.analyses.goodness import ComparisonSettings
from cotaxa.analyses.goodness.arguments import LEAST_SUBJECTS
from cotaxa.analyses.goodness.intervals import Intervals, resampled
from cotaxa.analyses.goodness.measurement import Measurement
from cotaxa.analyses.goodness.ranking import heldout_scores
from cotaxa.analyses.goodness.repeated import RepeatedTest, repeated_tests
from cotaxa.analyses.goodness.replicates import JointFitTest, bootstrap
from cotaxa.analyses.goodness.two_sample import TESTS
from cotaxa.analyses.models.focus import Composition
from cotaxa.arrays import Array, IntArray
from cotaxa.families.base import Model, Support
from cotaxa.families.composition import closure
from cotaxa.seeds import rng_for, root_seed
from cotaxa.study.subjects import deal_folds, one_each, thin

MOST_SCORES = 2**14
FULL_SIZE_PARTS = 150
"""With more parts than this, the cap on samples shrinks in proportion."""
MOST_PARTS = 500
"""A refit costs the cube of the parts, so of more, only the most abundant are refitted."""
_OTHERS = "(all other taxa)"


@dataclass(frozen=True, eq=False)
class Assessment:
    """The test, the ranking and Steps 1-4 are tasks that hold only the samples that they use."""

    composition: Composition
    subjects: IntArray
    settings: ComparisonSettings
    seed: int

    @cached_property
    def taxa(self) -> pd.Index:
        """Those that are tested and ranked, in the composition's order."""
        data = self.composition.data
        return data.columns[np.sort(np.argsort(-closure(data).mean(axis=0))[:MOST_PARTS])]

    @property
    def too_small(self) -> str:
        """Why nothing but Steps 1-4 can be done, if so."""
        count = np.unique(self.subjects).size
        kind = "samples" if count == self.subjects.size else "independent units"
        reason = (
            f"Testing and ranking need {LEAST_SUBJECTS} or more {kind}, and the table has {count}."
        )
        return reason if count < LEAST_SUBJECTS else ""

    @property
    def most_samples(self) -> int:
        parts = max(len(self.taxa), FULL_SIZE_PARTS)
        return max(50, self.settings.max_samples * FULL_SIZE_PARTS // parts)

    @cached_property
    def tested_rows(self) -> IntArray:
        rows, rng = self._with_reads, rng_for(self.seed, "tested")
        return rows[one_each(self.subjects[rows], rng, self.most_samples)]

    @cached_property
    def ranked_rows(self) -> IntArray:
        rows, rng = self._with_reads, rng_for(self.seed, "ranked")
        return rows[thin(self.subjects[rows], self.most_samples, rng)]

    def test(self, model: Model) -> Callable[[], JointFitTest]:
        part = self._part(self.tested_rows, model.support)
        return partial(_test, model, *part, self._seed("test", model), self.settings)

    def steps(self, model: Model) -> Callable[[], list[RepeatedTest]]:
        part = replace(self.composition, data=self.composition.data.iloc[self.tested_rows])
        prepared, seed = part.prepared(model.support), self._seed("steps", model)
        repeats = self.settings.repeats
        return partial(repeated_tests, model, prepared, repeats, [*TESTS], seed, MOST_SCORES)

    def scores(self, model: Model) -> Callable[[], Array]:
        rows, rng = self.ranked_rows, rng_for(self._seed("scores", model))
        folds = deal_folds(self.subjects[rows], self.settings.folds, rng_for(self.seed, "folds"))
        return partial(heldout_scores, model, *self._part(rows, model.support), folds, rng)

    def intervals(self, model: Model) -> Intervals:
        data = self.composition.prepared(model.support)
        seed = self._seed("intervals", model)
        if pooled := model.pairwise and len(self.taxa) < data.shape[1]:
            others = data.drop(columns=self.taxa).sum(axis="columns").rename(_OTHERS)
            data = pd.concat([others, data[self.taxa]], axis="columns")
            model = model.refit(data, rng=seed)
        found = resampled(
            model, data.to_numpy(), self.subjects, self.settings.resamples, seed, self.most_samples
        )
        if not pooled:
            return found
        parameters = found.parameters[~found.parameters.index.str.contains(_OTHERS, regex=False)]
        return Intervals(parameters, found.taus[found.taus["taxon_a"] != _OTHERS], found.failed)

    @cached_property
    def _with_reads(self) -> IntArray:
        return np.flatnonzero(self.composition.data[self.taxa].any(axis="columns"))

    def _seed(self, procedure: str, model: Model) -> int:
        return root_seed(rng_for(self.seed, procedure, self.composition.name, model.name))

    def _part(self, rows: IntArray, support: Support) -> tuple[pd.DataFrame, Array, Measurement]:
        """These rows as the family takes them and as they were observed, and how that was."""
        part = replace(self.composition, data=self.composition.data.iloc[rows][self.taxa])
        shares = closure(part.data)
        measurement = Measurement(part.depths)
        if part.depths is None and support == "positive" and part.pseudocount:
            measurement = Measurement(limit=float(shares.min(where=shares > 0, initial=1)))
        return part.prepared(support), shares, measurement


def _test(
    model: Model,
    prepared: pd.DataFrame,
    shares: Array,
    measurement: Measurement,
    seed: int,
    settings: ComparisonSettings,
) -> JointFitTest:
    return bootstrap(
        model.refit(prepared, rng=seed),
        shares,
        measurement,
        seed=seed,
        repeats=settings.replicates,
        stop_early=settings.stop_early,
        verdict_only=True,
    )
