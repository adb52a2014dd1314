"""How many of one real cohort's findings the other cohorts of its disease confirm."""

import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import stats
from threadpoolctl import threadpool_limits

from benchmarks.effects import METHODS
from benchmarks.effects_designs import Trial
from benchmarks.measure import show
from benchmarks.real_data import cases_and_controls

Finder = Callable[[pd.DataFrame, pd.Series], pd.Series]
"""From a table and its cases to the sign of each selected taxon."""


def common(counts: pd.DataFrame, case: pd.Series) -> pd.Index:
    """The taxa in a tenth of the cases or of the controls."""
    return counts.columns[np.maximum(*((counts[side] > 0).mean() for side in (case, ~case))) >= 0.1]


def rank_test(counts: pd.DataFrame, case: pd.Series) -> pd.Series:
    """The z of Wilcoxon's test on the common taxa's shares."""
    shares = counts.div(counts.sum(axis=1), axis=0)[common(counts, case)]
    u, p = stats.mannwhitneyu(shares[case], shares[~case])
    return pd.Series(
        stats.norm.isf(p / 2) * np.sign(2 * u - case.sum() * (~case).sum()), shares.columns
    )


def by_ranks(counts: pd.DataFrame, case: pd.Series) -> pd.Series:
    z = rank_test(counts, case)
    return np.sign(z[stats.false_discovery_control(2 * stats.norm.sf(z.abs())) <= 0.05])


def by_method(name: str) -> Finder:
    def find(counts: pd.DataFrame, case: pd.Series) -> pd.Series:
        arms = case.map({False: "a", True: "b"}).to_frame("arm")
        rows = METHODS[name](Trial(counts[common(counts, case)], arms, pd.Series()))
        return np.sign(rows.loc[rows["selected"], "log2_fold_change"])

    return find


def measure(find: Finder) -> dict[str, float]:
    """A finding is confirmed if the others' rank tests, pooled by Stouffer's rule, agree."""
    every, rng = cases_and_controls(), np.random.default_rng(0)
    z = pd.DataFrame({name: rank_test(*each) for name, each in every.items()})
    sizes = pd.Series({name: case.sum() * (~case).mean() for name, (_, case) in every.items()})
    agreements, overlaps = [], []
    for name, (counts, case) in every.items():
        others = [
            each for each in every if each != name and each.split("-")[0] == name.split("-")[0]
        ]
        pooled = (
            z[others].fillna(0)
            @ sizes[others] ** 0.5
            / (1.0 * z[others].notna() @ sizes[others]) ** 0.5
        )
        signs = find(counts, case)
        agreements += list(signs * pooled[signs.index] > 1.96)
        for _ in range(5):
            kept = case.drop(rng.choice(case.index, max(len(case) // 100, 1), replace=False))
            first, again = set(signs.items()), set(find(counts.loc[kept.index], kept).items())
            if len(first | again) >= 5:
                overlaps.append(len(first & again) / len(first | again))
    return {
        "confirmed": sum(agreements),
        "found": len(agreements),
        "overlap": float(np.mean(overlaps)),
        "lowest decile": float(np.quantile(overlaps, 0.1)),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    finders = {name: by_method(name) for name in METHODS} | {"Wilcoxon": by_ranks}
    with threadpool_limits(1):
        found = [{"method": name, **measure(find)} for name, find in finders.items()]
    show("Findings that other cohorts confirm", pd.DataFrame(found))
