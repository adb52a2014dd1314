"""Steps 1-4 and the test of one margin, against SciPy doing the same work in the same run."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.measure import cpu_seconds, paper_counts, show
from cotaxa import GaussianCopula, goodness_of_fit, repeated_test
from cotaxa.analyses.goodness.two_sample import TESTS
from cotaxa.arrays import Array
from cotaxa.families.base import Model
from cotaxa.families.composition import closure
from cotaxa.families.registry import FAMILIES as REGISTERED
from cotaxa.families.registry import default_families

FAMILIES = {name: REGISTERED[name] for name in default_families()}
REPEATS = 5000
REPLICATES = 999


def scipy_loop(model: GaussianCopula, y: Array) -> float:
    """The plain loop. It leaves out the margins and the truncation, which only favours it."""
    normal = stats.multivariate_normal(cov=model.correlation, seed=0)
    observed = normal.cdf(model.margins.share_scores(y[:, :2]))
    rejected = [
        stats.ks_2samp(observed, normal.cdf(normal.rvs(len(y)))).pvalue < 0.05
        for _ in range(REPEATS)
    ]
    return float(np.mean(rejected))


def fresh_run(model: Model, y: Array, test: str, seed: int) -> float:
    """A whole call, on a copy of the model that has nothing cached."""
    copy = type(model).from_dict(model.to_dict() | {"taxa": model.taxa})
    return repeated_test(copy, y, REPEATS, test, seed).rejection_rate


def median_seconds(work: Any) -> float:
    return float(np.median([cpu_seconds(partial(work, seed))[0] for seed in range(5)]))


def main() -> None:
    five = closure(paper_counts().iloc[:, :5] + 0.5)
    y = np.column_stack([five[:, :2], five[:, 2:].sum(axis=1)])
    copula = GaussianCopula.fit(y)
    peer, _ = cpu_seconds(partial(scipy_loop, copula, y))
    # A rate near 50% needs the finest distribution of the scores, so it takes the longest.
    drawn = (copula.sample(len(y), seed) for seed in range(1000))
    hardest = next(each for each in drawn if 0.3 < fresh_run(copula, each, "ks", 0) < 0.7)
    cases: list[tuple[str, str, str, Model, Array]] = []
    cases += [("gaussian_copula", test, "paper", copula, y) for test in TESTS]
    cases.append(("gaussian_copula", "ks", "rate near 50%", copula, hardest))
    cases += [
        (name, "ks", "paper", family.fit(y), y)
        for name, family in FAMILIES.items()
        if family.support != "counts" and family is not GaussianCopula
    ]
    rows = pd.DataFrame(
        [
            (name, test, kind, median_seconds(partial(fresh_run, model, data, test)))
            for name, test, kind, model, data in cases
        ],
        columns=["family", "test", "data", "seconds"],
    )
    title = f"Steps 1-4 on two taxa and the rest. SciPy's loop for the copula: {peer:.1f} s"
    show(title, rows.assign(times_faster=(peer / rows["seconds"]).round().astype(int)))

    shares, known = five[:, 0], {"loc": 0, "scale": 1}
    peer, _ = cpu_seconds(
        partial(
            stats.goodness_of_fit, stats.beta, shares, known_params=known, n_mc_samples=REPLICATES
        )
    )
    ours = median_seconds(partial(goodness_of_fit, "beta", shares, REPLICATES, stop_early=False))
    row = {"scipy_seconds": peer, "seconds": ours, "times_faster": peer / ours}
    show(f"One beta margin, all {REPLICATES} replicates", pd.DataFrame([row]))


if __name__ == "__main__":
    main()
