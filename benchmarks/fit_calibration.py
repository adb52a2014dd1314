"""Level and power of the test of fit beside Steps 1-4, and the coverage of intervals.

Name parts to run only those: `python -m benchmarks.fit_calibration level power coverage`.
"""

import sys
from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

from benchmarks.measure import cpu_seconds, paper_counts, show, twins_counts
from benchmarks.mixtures_types import habitats
from benchmarks.realism import classifier_auc
from cotaxa import (
    MSIG,
    Dirichlet,
    DirichletMultinomial,
    DMMixture,
    FGMCopula,
    GaussianCopula,
    LatentCopula,
    goodness_of_fit,
    repeated_test,
)
from cotaxa.analyses.goodness.intervals import intervals
from cotaxa.analyses.goodness.measurement import Measurement
from cotaxa.analyses.goodness.replicates import JointFitTest
from cotaxa.analyses.monte_carlo import LEVEL
from cotaxa.arrays import Array, IntArray
from cotaxa.families.base import Model
from cotaxa.families.composition import closure
from cotaxa.families.registry import FAMILIES as REGISTERED
from cotaxa.families.registry import default_families
from cotaxa.margins.distributions import MARGIN_FAMILIES
from cotaxa.margins.fit import fit_margin
from cotaxa.margins.margin import Margin
from cotaxa.seeds import rng_for

FAMILIES = {name: REGISTERED[name] for name in default_families()}
SAMPLES = 289
PSEUDOCOUNT = 0.5
POWER_TABLES = 10
REPLICATES = 19
"""The level is the same for any number, and power only grows with it."""
DEEP = 20_000
LEVEL_CASES = {5: (30, 60), 30: (1000, 40), 127: (3000, 12)}
"""By parts: the depth of the sequenced tables, and how many tables there are."""
EACH_ALONE = np.arange(SAMPLES)


def focus(parts: int) -> Array:
    """The twins' most abundant genera and the rest, or the paper's whole table."""
    if parts == 127:
        paper = paper_counts()
        return np.asarray(paper[paper.sum().sort_values().index])
    counts = twins_counts().query("Bacteroides + Uknown > 100")
    top = counts.drop(columns="Uknown").sum().nlargest(parts - 1).index
    return np.column_stack([counts[top], counts.drop(columns=top).sum(axis=1)])


def truth(name: str, parts: int) -> Model:
    family, counts = REGISTERED[name], focus(parts)
    if family is DMMixture:
        return DMMixture.fit(counts, 3, rng=0)
    if family.support == "counts":
        return family.fit(counts, rng=0)
    return family.fit(closure(counts + PSEUDOCOUNT * (family.support == "positive")), rng=0)


def table(model: Model, depth: int, rng: np.random.Generator) -> tuple[Array, Measurement]:
    """Observed shares: exact, or sequenced at depths that vary around `depth`."""
    depths = (depth * rng.lognormal(0, 0.5, SAMPLES)).astype(int) + 1
    measurement = Measurement(depths if depth else None)
    return measurement.simulate(model, SAMPLES, rng), measurement


def prepared(family: type[Model], shares: Array, measurement: Measurement) -> dict[str, Any]:
    needed = family.support == "positive" and measurement.depths is not None
    y = measurement.prepare(shares, family.support, PSEUDOCOUNT * needed)
    return {"y": y, "depths": measurement.depths, "pseudocount": PSEUDOCOUNT * needed}


def bootstrap_rejects(family: type[Model], data: dict[str, Any], rng: np.random.Generator) -> bool:
    return goodness_of_fit(family, repeats=REPLICATES, rng=rng, **data).pvalue <= LEVEL


def steps_reject(family: type[Model], data: dict[str, Any], rng: np.random.Generator) -> bool:
    return not repeated_test(family.fit(data["y"], rng=rng), data["y"], 500, rng=rng).passes


def level_row(model: Model, depth: int, tables: int) -> dict[str, object]:
    """How often `goodness_of_fit` rejects tables that were drawn from `model`."""
    p_values, permuted = [], 0
    for number in range(tables):
        rng = rng_for(1, "level", model.name, len(model.taxa), depth, number)
        data = prepared(type(model), *table(model, depth, rng))
        # A mixture keeps its k. Every other family chooses its form afresh.
        family = model if isinstance(model, DMMixture) else type(model)
        test = goodness_of_fit(family, repeats=REPLICATES, rng=rng, subject=EACH_ALONE, **data)
        assert isinstance(test, JointFitTest)
        p_values.append(test.pvalue)
        permuted += test.permuted
    row = {"family": model.name, "parts": len(model.taxa), "depth": depth or "exact"}
    rejected = int((np.array(p_values) <= LEVEL).sum())
    row |= {"tables": tables, "rejected": rejected}
    return row | {"by_permutation": permuted, "mean_p": np.mean(p_values)}


def level() -> None:
    """Counts are always sequenced, so they get two depths."""
    for parts, (shallow, tables) in LEVEL_CASES.items():
        rows = [
            level_row(truth(name, parts), depth, tables)
            for name, family in REGISTERED.items()
            for depth in (DEEP * (family.support == "counts"), shallow)
        ]
        show("True models rejected at 5%", pd.DataFrame(rows))


def truncation() -> None:
    """Copulas with much of their mass outside the simplex, where the two-stage fit is biased."""
    rows = []
    for parts, depth in product((5, 30), (0, 1000)):
        margins = [Margin("beta", (0.8, 0.8 * (parts - 2)))] * (parts - 1)
        correlation = 0.3 ** np.abs(np.subtract.outer(*[np.arange(parts - 1)] * 2))
        for model in (GaussianCopula(margins, correlation), FGMCopula(margins, {(0, 1): 0.8})):
            rows.append(level_row(model, depth, 50) | {"outside": model.mass_outside})
    show("True copulas rejected at 5%", pd.DataFrame(rows))


def sensitivity() -> None:
    """Whether the error that `detectable` names is caught about as often as it says."""
    rows = []
    for parts, number in product((10, 40), range(40)):
        rng = rng_for(1, "sensitivity", parts, number)
        counts = DirichletMultinomial(np.full(parts, 0.5), depths=[300]).sample(SAMPLES, rng)
        test = partial(goodness_of_fit, DirichletMultinomial, rng=rng, subject=EACH_ALONE)
        plain = test(counts, 99)
        assert isinstance(plain, JointFitTest)
        caught = test(_tied(counts, plain.detectable, rng), 99).pvalue <= LEVEL
        rows.append({"parts": parts, "error": plain.detectable, "caught": caught})
    show("Errors of the stated size", pd.DataFrame(rows).groupby("parts", as_index=False).mean())


def _tied(counts: IntArray, error: float, rng: np.random.Generator) -> IntArray:
    """`counts`, whose first taxon is reordered to gain `error` in correlation with the next."""
    counts, goal = counts.copy(), spearmanr(*counts.T[:2]).statistic + error
    while spearmanr(*counts.T[:2]).statistic < goal:
        rows = rng.choice(len(counts), 6, replace=False)
        counts[rows[counts[rows, 1].argsort()], 0] = np.sort(counts[rows, 0])
    return counts


def margins() -> None:
    rejected = {}
    for name in MARGIN_FAMILIES:
        margin, rng = fit_margin(closure(focus(5))[:, 1], name), rng_for(1, "margin", name)
        tests = (goodness_of_fit(name, margin.sample(SAMPLES, rng), rng=rng) for _ in range(500))
        rejected[name] = np.mean([each.pvalue <= LEVEL for each in tests])
    show("True margins rejected, of 500, with the default stopping", pd.DataFrame([rejected]))


def power_rows(number: int) -> Iterator[tuple[str, str, bool, bool]]:
    """One table from each family, and both verdicts on it for every family."""
    for source in FAMILIES:
        rng = rng_for(1, "power", source, number)
        observed = table(truth(source, 3), 2000, rng)
        for name, family in FAMILIES.items():
            data = prepared(family, *observed)
            yield (
                source,
                name,
                bootstrap_rejects(family, data, rng),
                steps_reject(family, data, rng),
            )


def power() -> None:
    rows = [row for number in range(POWER_TABLES) for row in power_rows(number)]
    found = pd.DataFrame(rows, columns=["source", "tested", "test", "steps"])
    counts = found.groupby(["tested", "source"], sort=False).sum().astype(str)
    cells = (counts["test"] + "/" + counts["steps"]).unstack(sort=False)
    show(f"Tables of {POWER_TABLES} rejected by the test / by Steps 1-4", cells.reset_index())


def parts() -> None:
    rows = []
    for count, tables in ((3, 50), (5, 50), (30, 10), (127, 10)):
        model = Dirichlet.fit(closure(paper_counts().iloc[:, :count] + PSEUDOCOUNT))
        rng = rng_for(1, "parts", count)
        draws = [{"y": model.sample(SAMPLES, rng)} for _ in range(tables)]
        test = np.mean([bootstrap_rejects(MSIG, each, rng) for each in draws])
        steps = np.mean([steps_reject(MSIG, each, rng) for each in draws[:10]])
        rows.append({"parts": count, "tables": tables, "test": test, "steps_of_10": steps})
    show("Dirichlet data rejected as MSIG", pd.DataFrame(rows))


def clustering() -> None:
    """Pooled habitats against the latent copula, and a table of its own draws as a control."""
    rows = []
    for count, abundant, clusters in product((2, 3, 4), (True, False), (1, "auto")):
        rng = rng_for(1, "clustering", count, abundant)
        counts = habitats(count, abundant, rng)[0]
        model = LatentCopula.fit(counts, clusters=clusters, rng=rng)  # type: ignore[arg-type]
        own = model.sample(len(counts), rng)
        test, control = (goodness_of_fit(model, y, REPLICATES, rng) for y in (counts, own))
        assert isinstance(test, JointFitTest)
        row = {"habitats": count, "abundant": abundant, "clusters": model.n_clusters}
        found = {"auc": classifier_auc(counts, own, rng), "z": test.aspects["z"]["clustering"]}
        rows.append(row | found | {"p": test.pvalue, "control_p": control.pvalue})
    show("The latent copula on pooled habitats", pd.DataFrame(rows))


def coverage() -> None:
    """Every family is fitted to logistic normal counts, with two near copies for each subject."""
    source, rows = truth("logistic_normal", 3), []

    def counts(subjects: int, rng: np.random.Generator) -> Any:
        return rng.multinomial(2000, np.repeat(source.sample(subjects, rng), 2, axis=0))

    for name, family in FAMILIES.items():
        rng, covered = rng_for(1, "coverage", name), []
        measurement = Measurement(np.array([2000]))
        many = prepared(family, closure(counts(10_000, rng)), measurement)["y"]
        limit = family.fit(many, rng=rng)
        tau = limit.kendall_tau(rng, draws=200_000).tau.to_numpy()[np.triu_indices(3, 1)]
        for _ in range(40):
            y = prepared(family, closure(counts(150, rng)), measurement)["y"]
            model = limit.reestimate(y, rng=rng)
            found = intervals(model, y, 20, rng, subject=np.arange(300) // 2)
            pairs = (found.parameters, limit.parameters().to_numpy()), (found.taus, tau)
            covered.append([((e["ci_low"] <= x) & (x <= e["ci_high"])).mean() for e, x in pairs])
        rows.append((name, *np.mean(covered, axis=0)))
    show("Coverage of 95% intervals", pd.DataFrame(rows, columns=["family", "parameters", "taus"]))


def main() -> None:
    for part in (level, truncation, margins, sensitivity, power, parts, clustering, coverage):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            print(f"{cpu_seconds(part)[0]:.0f} s of CPU", flush=True)


if __name__ == "__main__":
    main()
