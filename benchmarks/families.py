"""What the families cost to fit and to draw from."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats

from benchmarks.measure import cpu_seconds, paper_counts, show, twins_counts
from cotaxa import FGMCopula, GaussianCopula, Table
from cotaxa.analyses.models.focus import Composition, compositions_of
from cotaxa.analyses.ranks import midranks
from cotaxa.families.copulas.dependence import lattice_normals
from cotaxa.families.registry import FAMILIES
from cotaxa.margins.fit import fit_margins

SHARE_FAMILIES = [family for family in FAMILIES.values() if family.support != "counts"]
DRAWS = 5000
REFITS = 10
SMALL_REST = [4.0, 2.3, 1.5, 0.8, 1.3]


def milliseconds(work: Callable[[], object]) -> float:
    """The least of a few timings, which leaves out imports and caches."""
    return 1000 * min(cpu_seconds(work)[0] for _ in range(4))


def fits(name: str, composition: Composition) -> list[dict[str, Any]]:
    rows = []
    for family in SHARE_FAMILIES:
        y = composition.prepared(family.support).to_numpy()
        draw = milliseconds(partial(family.fit(y).sample, DRAWS, 0))
        rows.append(
            {
                "table": f"{name} {y.shape[0]} x {y.shape[1]}",
                "family": family.name,
                "fit_ms": milliseconds(partial(family.fit, y)),
                "draw_ns_per_cell": 1e6 * draw / (DRAWS * y.shape[1]),
            }
        )
    return rows


def refits(name: str, y: pd.DataFrame) -> list[dict[str, Any]]:
    """The mean cost of refitting a truncated copula to its own draws, as the tests of fit do."""
    rows = []
    for family in GaussianCopula, FGMCopula:
        model = family.fit(y)
        tables = [model.sample(len(y), seed) for seed in range(REFITS)]
        seconds = [cpu_seconds(partial(model.refit, table))[0] for table in tables]
        rows.append(
            {
                "table": name,
                "family": family.name,
                "mass_outside": model.mass_outside,
                "refit_ms": 1000 * np.mean(seconds),
            }
        )
    return rows


def beta_margins() -> pd.DataFrame:
    y = np.random.default_rng(0).beta(0.6, 4, (289, 999))
    ours = milliseconds(lambda: fit_margins(y, "beta"))
    scipy = milliseconds(lambda: [stats.beta.fit(column, floc=0, fscale=1) for column in y.T])
    return pd.DataFrame([{"cotaxa_ms": ours, "scipy_ms": scipy, "ratio": scipy / ours}])


def beside_scipy() -> pd.DataFrame:
    """The two pieces of arithmetic that are written here though SciPy has them."""
    rng = np.random.default_rng(0)
    pairs: dict[str, tuple[Callable[[], object], Callable[[], object]]] = {}
    for shape in (7, 867), (129, 867):
        x = rng.random(shape).round(2)
        pairs[f"mid-ranks {shape}"] = partial(midranks, x), partial(stats.rankdata, x, axis=1)
    for n, size in (1024, 2), (4096, 4), (1024, 250):
        ours = partial(lattice_normals, n, rng.random(size))
        pairs[f"quasi-random normals {n, size}"] = ours, partial(_sobol_normals, n, size)
    ratios = [milliseconds(scipy) / milliseconds(ours) for ours, scipy in pairs.values()]
    return pd.DataFrame({"work": list(pairs), "scipy_over_ours": ratios})


def _sobol_normals(n: int, size: int) -> object:
    return special.ndtri(stats.qmc.Sobol(size, rng=0).random(n))


def main() -> None:
    twins = twins_counts()
    tables = {"twins": twins.loc[:, (twins > 0).mean() >= 0.1], "paper": paper_counts()}
    compositions = [
        (name, composition)
        for name, counts in tables.items()
        for composition in compositions_of(Table.from_frame(counts), None, 4, 0.5)
    ]
    show("Fits and draws", pd.DataFrame([row for each in compositions for row in fits(*each)]))
    foci = {name: each.prepared("zeros") for name, each in compositions if each.name == "focus"}
    foci["small rest"] = pd.DataFrame(np.random.default_rng(0).dirichlet(SMALL_REST, 120))
    show("Refits", pd.DataFrame([row for each in foci.items() for row in refits(*each)]))
    show("999 beta margins of 289 samples", beta_margins())
    show("Beside SciPy", beside_scipy())


if __name__ == "__main__":
    main()
