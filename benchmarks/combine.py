"""Combining real cohorts: false finds under shuffled labels, and signs in a cohort left out."""

import warnings

import numpy as np
import pandas as pd

import cotaxa
from benchmarks.measure import show
from benchmarks.real_data import cohorts
from cotaxa.analyses.effects.result import Effects

SHUFFLES = 20


def grouped(counts: pd.DataFrame, group: pd.Series) -> tuple[pd.DataFrame, pd.Series]:
    counts = counts[group.notna()]
    return counts.loc[:, (counts > 0).mean() >= 0.05], group.dropna()


def estimates(result: Effects | pd.DataFrame) -> pd.Series:
    rows = result.table if isinstance(result, Effects) else result
    return rows.set_index("taxon")["standardised"].dropna()


def left_out(found: dict[str, Effects]) -> list[float]:
    """How well the others give a cohort's signs: combined, one on average, and the best one.

    Each taxon counts by the square of its z in that cohort, since a weak sign is mostly noise. One
    that the others lack counts as half right. The best one is the best over all cohorts left out.
    """
    shares = {}
    for name, own in found.items():
        others = {key: each for key, each in found.items() if key != name}
        given = {key: estimates(each) for key, each in others.items()}
        given[""] = estimates(cotaxa.combine(others).table)
        z = estimates(own) / own.table.set_index("taxon")["standardised_error"].dropna()
        signs = np.sign(pd.DataFrame(given).reindex(z.index).fillna(0))
        shares[name] = (1 + (z * z.abs()) @ signs / (z @ z)) / 2
    table = pd.DataFrame(shares)
    single = table.drop("")
    lead = (single - table.loc[""]).mean(axis=1).max()
    return [table.loc[""].mean(), single.mean(axis=None), table.loc[""].mean() + lead]


def main() -> None:
    warnings.simplefilter("ignore")
    every, rng, rows = cohorts(), np.random.default_rng(0), []
    for panel in dict.fromkeys(name.partition("-")[0] for name in every):
        own = {name: grouped(*each) for name, each in every.items() if name.startswith(panel)}
        found = {name: cotaxa.effects(x, group=group) for name, (x, group) in own.items()}
        table, false, alone = cotaxa.combine(found).table, [], []
        for number in range(SHUFFLES):
            nulls = {
                name: cotaxa.effects(x, group=rng.permutation(group.to_numpy()))
                for name, (x, group) in own.items()
            }
            false.append(cotaxa.combine(nulls).table["selected"].sum())
            real = list(found)[number % len(found)]
            alone.append(cotaxa.combine(nulls | {real: found[real]}).table["selected"].sum())
        verdicts = [(table["verdict"] == each).sum() for each in ("holds", "one study", "conflict")]
        rows.append([panel, *verdicts, np.mean(false), np.mean(alone), *left_out(found)])
        print(panel, ", ".join(table.query("selected and log2_fold_change > 0")["label"]))
    columns = ["panel", "holds", "one study", "conflict", "shuffled", "all but one shuffled"]
    columns += ["signs, combined", "one other", "the best other"]
    show("Effects of case against control", pd.DataFrame(rows, columns=columns))


if __name__ == "__main__":
    main()
