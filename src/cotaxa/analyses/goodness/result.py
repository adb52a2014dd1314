"""The tests and the ranking of every family, gathered for each composition."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from cotaxa.analyses.goodness import ComparisonSettings
from cotaxa.analyses.goodness.assessment import Assessment
from cotaxa.analyses.goodness.intervals import Intervals
from cotaxa.analyses.goodness.ranking import rank
from cotaxa.analyses.goodness.repeated import RepeatedTest
from cotaxa.analyses.goodness.replicates import JointFitTest
from cotaxa.analyses.models.focus import WHOLE, FamilyFit
from cotaxa.analyses.monte_carlo import LEVEL
from cotaxa.families.base import Model
from cotaxa.families.counts.mixture.model import DMMixture

COLUMNS = [
    *("family", "parts", "loglik", "heldout_score", "p_value", "rejection_rate", "composition"),
    *("rank", "tied_with_best", "heldout_se", "gap_to_best", "gap_se"),
    *("misfit_z", "fails_on", "replicates", "failed_refits", "samples_tested"),
    *("rejection_rate_informative", "rejection_rate_se"),
    *("rejection_rate_mannwhitney", "rejection_rate_chisquared"),
    *("loglik_measure", "pseudocount", "note"),
    *("best", "verdict", "detectable", "objection"),
]
UNINFORMATIVE = "Steps 1-4 say nothing here: the cdf is about 0 at most samples, whatever the fit."
MOSTLY = 0.5
"""A rejection rate that a true model hardly ever reaches, unlike the paper's 5%."""


@dataclass(frozen=True, eq=False)
class CompositionResult:
    """One composition's tests. Dictionaries are by family."""

    name: str
    taxa: tuple[str, ...]
    """Those that were tested and ranked: all, or the most abundant of very many."""
    labels: dict[str, str]
    displays: dict[str, str]
    samples: int
    subjects: int
    tested: int
    ranked: int
    skipped: str
    """Why there is nothing but Steps 1-4, if so."""
    comparison: pd.DataFrame
    """Its rows of `comparison.tsv`, best first."""
    tests: dict[str, JointFitTest]
    intervals: dict[str, Intervals]
    sequenced: bool

    @property
    def best(self) -> str:
        """The best family, or "" if none could be ranked."""
        return str(next(iter(self.comparison["family"][self.comparison["best"]]), ""))

    @property
    def title(self) -> str:
        kind = "composition" if self.name == "focus" else f"composition {self.name!r}"
        return "the whole table" if self.name == WHOLE else f"the focus {kind}"

    def relabel(self, parameter: str) -> str:
        """A parameter's name, such as `alpha[id]` or `rho[id, id]`, with labels for its ids."""
        kind, bracket, inside = parameter.removesuffix("]").partition("[")
        ids = [inside] if inside in self.labels else inside.split(", ")
        labels = ", ".join(self.labels.get(each, each) for each in ids)
        return f"{kind}[{labels}]" if bracket else parameter


@dataclass(frozen=True, eq=False)
class ModelComparison:
    compositions: tuple[CompositionResult, ...]
    """The whole table first."""
    titles: dict[str, str]
    failures: tuple[str, ...]
    settings: ComparisonSettings
    models: dict[tuple[str, str], Model]
    """By family and composition."""
    borrows_mixture: bool = False
    """Whether the `mixtures` stage's mixture was ranked."""

    @property
    def table(self) -> pd.DataFrame:
        """The rows of `comparison.tsv`, by composition and then by rank."""
        return pd.concat([each.comparison for each in self.compositions], ignore_index=True)

    @property
    def best(self) -> str:
        """The best family for the whole table, or "" if none could be ranked."""
        return self.compositions[0].best


def gather(
    assessment: Assessment,
    notes: dict[tuple[str, str], str],
    tests: dict[str, JointFitTest],
    scores: dict[str, Any],
    steps: dict[str, list[RepeatedTest]],
    intervals: dict[str, Intervals],
) -> CompositionResult:
    composition, skipped = assessment.composition, assessment.too_small
    ranking = (
        rank(scores, assessment.subjects[assessment.ranked_rows]).to_dict("index") if scores else {}
    )
    rows = [
        {"parts": composition.data.shape[1], "composition": composition.name}
        | _row(fit, tests.get(name), steps.get(name), notes.get((composition.name, name), skipped))
        | ranking.get(name, {})
        for name, fit in composition.fits.items()
        if not fit.skipped
    ]
    whole = dict.fromkeys(["rank", "replicates", "failed_refits", "samples_tested"], "Int64")
    flags = dict.fromkeys(["tied_with_best", "rejection_rate_informative"], "boolean")
    comparison = pd.DataFrame(rows, columns=COLUMNS).astype(whole | flags)
    comparison = comparison.sort_values("rank", kind="stable", ignore_index=True)
    # Of the families that tie, the best is the first that is not rejected, or else the first.
    tied = comparison[comparison["tied_with_best"]]
    best = [*tied.index[tied["verdict"] == "not rejected"], *tied.index][:1]
    return CompositionResult(
        name=composition.name,
        taxa=tuple(assessment.taxa),
        labels=composition.labels,
        displays=composition.displays,
        samples=assessment.subjects.size,
        subjects=np.unique(assessment.subjects).size,
        tested=assessment.tested_rows.size,
        ranked=assessment.ranked_rows.size,
        skipped=skipped,
        comparison=comparison.assign(best=comparison.index.isin(best)),
        tests=tests,
        intervals=intervals,
        sequenced=composition.kind == "counts",
    )


def with_objections(
    compositions: Sequence[CompositionResult],
    models: Mapping[tuple[str, str], Model],
    *,
    distinct_types: bool,
) -> Iterator[CompositionResult]:
    """With what else in the run speaks against each family that its own test does not reject."""
    foci = [each.comparison for each in compositions[1:]]
    rejected = {name for rows in foci for name in rows["family"][rows["verdict"] == "rejected"]}

    def objection(row: Any) -> str:
        if row.verdict != "not rejected":
            return ""
        model, is_whole = models[row.family, row.composition], row.composition == WHOLE
        is_clustered = isinstance(model, DMMixture) or getattr(model, "n_clusters", 1) > 1
        if is_whole and row.family in rejected:
            return "rejected for a focus"
        if is_whole and distinct_types and not is_clustered:
            return "distinct types"
        is_often = row.rejection_rate > MOSTLY and row.rejection_rate_informative
        return "rejection rate" if is_often else ""

    for each in compositions:
        objections = list(map(objection, each.comparison.itertuples()))
        yield replace(each, comparison=each.comparison.assign(objection=objections))


def _row(
    fit: FamilyFit, test: JointFitTest | None, steps: list[RepeatedTest] | None, note: str
) -> dict[str, object]:
    row: dict[str, object] = {
        "family": fit.family,
        "loglik": fit.loglik,
        "loglik_measure": fit.measure,
        "pseudocount": fit.pseudocount,
        "verdict": "untested",
    }
    notes = [f"Not fitted: {fit.failure}" if fit.failure else note]
    if test is not None:
        # Neighbours respond to any fault, so the aspects that name one come first.
        aspects = test.aspects.assign(is_named=test.aspects.index != "clustering")
        aspects = aspects.sort_values(["is_named", "z"], ascending=False)
        row |= {
            "p_value": test.pvalue,
            "verdict": "rejected" if test.pvalue <= LEVEL else "not rejected",
            "detectable": test.detectable,
            "misfit_z": test.statistic,
            "fails_on": ", ".join(aspects.index[aspects["p_adjusted"] <= LEVEL]),
            "replicates": test.null_distribution.size,
            "failed_refits": test.failed,
            "samples_tested": test.samples,
        }
    if steps is not None:
        row |= {
            "rejection_rate": steps[0].rejection_rate,
            "rejection_rate_informative": steps[0].informative,
            "rejection_rate_se": steps[0].standard_error,
        }
        row |= {f"rejection_rate_{each.test}": each.rejection_rate for each in steps[1:]}
        notes.append("" if steps[0].informative else UNINFORMATIVE)
    return row | {"note": " ".join(filter(None, notes))}
