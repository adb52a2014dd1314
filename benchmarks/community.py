"""The community's tests on real nulls and planted changes, and against vegan's `adonis2`.

Name parts to run only those: `python -m benchmarks.community levels vegan memory`.
"""

import argparse
import io
import subprocess
import sys
import warnings
from collections.abc import Callable
from functools import cache
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import real_data
from benchmarks.measure import command_cost, cpu_seconds, show
from benchmarks.r_mixtures import install
from cotaxa import community

Rng = np.random.Generator
Case = tuple[pd.DataFrame, pd.Series, dict[str, Any]]
"""Counts, the random arm, and the rest of the design."""

ADONIS = """
suppressMessages(library(vegan))
x <- read.delim("counts.tsv", row.names = 1); about <- read.delim("about.tsv", row.names = 1)
took <- system.time(found <- adonis2(x / rowSums(x) ~ ., about, by = "margin"))
write.csv(data.frame(term = rownames(found), r2 = found$R2, p = found$Pr, cpu = sum(took[1:2])))
"""
LARGE = """
import numpy as np, cotaxa
rng = np.random.default_rng(0)
counts = rng.poisson(np.exp(np.linspace(5, -3, 500) + 1.5 * rng.standard_normal((20_000, 500))))
cotaxa.community(counts, group=np.arange(20_000) // 4 % 2, subject=np.arange(20_000) // 4, rng=0)
"""


@cache
def study(name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    return real_data.study(name, 1000)


def dealt(name: str, unit: str | None, sizes: tuple[int, int], rng: Rng) -> Case:
    """So many whole units in each of two random arms."""
    counts, about = study(name)
    units = about[unit] if unit else about.index.to_series()
    chosen = rng.permutation(np.array(units.unique()))[: sum(sizes)]
    rows = units.isin(chosen)
    return counts[rows], units[rows].isin(chosen[: sizes[0]]), {"about": about[rows]}


def thinned(counts: pd.DataFrame, rows: pd.Series, kept: Any, rng: Rng) -> pd.DataFrame:
    shares = np.where(rows.to_numpy()[:, None], kept, 1)
    return pd.DataFrame(rng.binomial(counts, shares), counts.index, counts.columns)


def designs() -> dict[str, Callable[[Rng], Case]]:
    def plain(name: str, unit: str | None, *sizes: int, **parts: Any) -> Callable[[Rng], Case]:
        def case(rng: Rng) -> Case:
            counts, arm, more = dealt(name, unit, (sizes[0], sizes[1]), rng)
            return counts, arm, {role: more["about"][columns] for role, columns in parts.items()}

        return case

    def shallow(rng: Rng) -> Case:
        counts, arm, _ = dealt("baxter-otus", None, (40, 40), rng)
        return thinned(counts, arm, 0.1, rng), arm, {}

    def confounded(rng: Rng) -> Case:
        counts, _, more = dealt("central-park-soil", None, (40, 40), rng)
        ph = more["about"]["ph"]
        return counts, ph + rng.normal(0, ph.std(), len(ph)) > ph.mean(), {"covariates": ph}

    def within(name: str, unit: str, count: int) -> Callable[[Rng], Case]:
        def case(rng: Rng) -> Case:
            counts, _, more = dealt(name, unit, (count, 0), rng)
            arm = pd.Series(rng.random(len(counts)) < 0.5, counts.index)
            return counts, arm, {"subject": more["about"][unit]}

        return case

    return {
        "40 people an arm": plain("baxter-otus", None, 40, 40),
        "8 against 60": plain("baxter-otus", None, 8, 60),
        "One arm with a tenth of the reads": shallow,
        "An arm that goes with the soil's pH": confounded,
        "Infants with repeats, 10 an arm": plain("ecam", "subject", 10, 10, subject="subject"),
        "Arm by month in those": plain("ecam", "subject", 10, 10, subject="subject", time="month"),
        "Whole families, 10 an arm": plain("jacobs-families", "family", 10, 10, subject="family"),
        "Mice, 6 an arm": plain("barlow-keto", "mouse", 6, 6, subject="mouse"),
        "Cages, 3 an arm": plain("barlow-keto", "cage", 3, 3, subject=["cage", "mouse"]),
        "Arms within 21 families": within("jacobs-families", "family", 21),
        "Arms within 4 plates": within("twins-uk", "plate", 4),
    }


def rejections(
    counts: pd.DataFrame, arm: pd.Series, design: dict[str, Any], rng: Rng
) -> list[float]:
    whole = community(counts, group=arm.rename("arm"), rng=rng, permutations=199, **design)
    term = "arm:month" if "time" in design else "arm"
    tests = whole.tests.set_index("term").reindex([term]).iloc[0]
    rows = whole.diversity_tests.set_index("measure")
    rows = rows[
        rows["term"].str.match(r"arm\[True\]:month" if "time" in design else r"arm\[True\]$")
    ]
    by_measure = (rows["p"] <= 0.05).groupby("measure").mean().reindex(whole.diversity.columns)
    return [tests["p"] <= 0.05, tests["dispersion_p"] <= 0.05, *by_measure]


def levels(repeats: int) -> None:
    """For power, a random fifth of the taxa lose nine tenths of their reads in one arm."""
    rows = []
    for name, case in designs().items():
        rng, nulls, planted = np.random.default_rng(0), [], []
        for number in range(repeats):
            counts, arm, design = case(rng)
            nulls.append(rejections(counts, arm, design, rng))
            if number % 4 == 0:
                kept = np.where(rng.random(counts.shape[1]) < 0.2, 0.1, 1)
                late = arm & (design["time"] > 6) if "time" in design else arm
                planted.append(rejections(thinned(counts, late, kept, rng), arm, design, rng))
        rows.append([name, *np.nanmean(nulls, axis=0), *np.nanmean(planted, axis=0)[[0, 2]]])
        print(rows[-1], file=sys.stderr)
    columns = ["composition", "spread", "richness", "Shannon", "Simpson"]
    columns = ["design", *columns, "power, composition", "power, richness"]
    show(f"Rejected at 5%, of {repeats} real nulls", pd.DataFrame(rows, columns=columns))


def vegan() -> None:
    install("vegan", "r-cran-vegan")
    counts, about = study("twins-uk")
    about = about[["zygosity", "age"]].dropna()
    counts, rows = counts.loc[about.index], []
    for columns in (["zygosity"], ["zygosity", "age"]):
        with TemporaryDirectory() as folder:
            counts.to_csv(f"{folder}/counts.tsv", sep="\t")
            about[columns].to_csv(f"{folder}/about.tsv", sep="\t")
            said = subprocess.check_output(["Rscript", "-e", ADONIS], cwd=folder, text=True)
        cpu, ours = cpu_seconds(lambda: community(counts, about[columns], rng=0))  # noqa: B023
        theirs = pd.read_csv(io.StringIO(said), index_col=0)
        rows.append(
            ours.tests[["term", "r2", "p"]]
            .assign(cpu=cpu)
            .merge(theirs, on="term", suffixes=("", ", vegan"))
        )
    found = pd.concat(rows)
    found["R² differs by"] = (found["r2"] - found["r2, vegan"]).abs()
    show(
        f"{len(counts):,} x {counts.shape[1]}",
        found.assign(ratio=found["cpu, vegan"] / found["cpu"]),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["levels", "vegan", "memory"])
    parser.add_argument("--repeats", type=int, default=400)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if "levels" in options.parts:
        levels(options.repeats)
    if "vegan" in options.parts:
        vegan()
    if "memory" in options.parts:
        print("20,000 x 500:", command_cost([sys.executable, "-c", LARGE]))


if __name__ == "__main__":
    main()
