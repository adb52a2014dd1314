"""False discoveries, recall, bias and coverage of `effects` on real samples, beside ANCOM-BC."""

import argparse
from collections.abc import Callable

import numpy as np
import pandas as pd
from skbio.stats.composition import ancombc
from threadpoolctl import threadpool_limits

import cotaxa
from benchmarks.effects_designs import Implant, Trial, populations
from benchmarks.measure import show
from cotaxa.seeds import rng_for

DESIGNS = {
    "15 change, either way": Implant(),
    "25 change, one way": Implant(changed=25, one_way=True),
    "15 change, a fifth of the reads": Implant(depth=0.2),
    "none, a tenth of the reads": Implant(changed=0, depth=0.1),
    "10 an arm": Implant(arms=(10, 10)),
    "140 against 20": Implant(arms=(140, 20)),
    "a declared confounder": Implant(confounded=True),
}


def ours(trial: Trial) -> pd.DataFrame:
    table = cotaxa.effects(trial.counts, trial.covariates).table
    return table[table["term"] == "arm[b]"].set_index("taxon")


def peer(trial: Trial) -> pd.DataFrame:
    counts = trial.counts.loc[:, trial.counts.any()] + 1
    formula = "arm + C(lot)" if "lot" in trial.covariates else "arm"
    rows = ancombc(counts, trial.covariates, formula, p_adjust="bh").result.xs("arm[T.b]", level=1)
    change, reach = rows["Log(FC)"] / np.log(2), 1.96 * rows["SE"] / np.log(2)
    columns = {"log2_fold_change": change, "ci_low": change - reach, "ci_high": change + reach}
    return pd.DataFrame(columns).assign(selected=rows["qvalue"] <= 0.05, bound=False)


METHODS: dict[str, Callable[[Trial], pd.DataFrame]] = {"cotaxa": ours, "ANCOM-BC": peer}


def score(rows: pd.DataFrame, truth: pd.Series) -> dict[str, float]:
    rows = rows.dropna(subset="log2_fold_change")
    true = truth[rows.index]
    changed, selected = true != 0, rows["selected"].astype(bool)
    covered = (rows["ci_low"] <= true) & (true <= rows["ci_high"])
    return {
        "recall": (selected & changed).sum() / truth.ne(0).sum() if truth.any() else np.nan,
        "false share": (selected & ~changed).sum() / max(selected.sum(), 1),
        "false finds": (selected & ~changed).sum(),
        "bias": ((rows["log2_fold_change"] - true) * np.sign(true))[
            changed & ~rows["bound"]
        ].mean(),
        "bounds": rows["bound"][changed].mean(),
        "coverage, changed": covered[changed].mean(),
        "coverage, others": covered[~changed].mean(),
    }


def implanted(repeats: int, seed: int) -> pd.DataFrame:
    rows = []
    for name, population in populations().items():
        for title, design in DESIGNS.items():
            for number in range(repeats):
                trial = design.draw(population, rng_for(seed, name, title, number))
                for method, estimate in METHODS.items():
                    scores = score(estimate(trial), trial.truth)
                    rows.append({"design": title, "method": method, "study": name, **scores})
    return pd.DataFrame(rows)


def means(rows: pd.DataFrame, *keys: str) -> pd.DataFrame:
    return rows.groupby(list(keys), sort=False).mean(numeric_only=True).reset_index()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=25)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    rows = implanted(args.repeats, args.seed)
    show("Fourfold changes in real samples", means(rows, "design", "method"))
    first = rows[rows["design"].isin(list(DESIGNS)[:3])]
    show("The first three designs, by study", means(first, "study", "method"))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
