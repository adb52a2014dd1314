"""How often arms dealt at random give a finding, and the power that the same designs keep."""

import argparse
import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import cotaxa
from benchmarks.effects_designs import populations
from benchmarks.measure import show
from benchmarks.real_data import cases_and_controls, commonest, study
from cotaxa.analyses.effects.result import Effects
from cotaxa.arrays import Array
from cotaxa.seeds import rng_for

SIZES = [(5, 5, 10), (30, 30, 10), (5, 5, 300), (10, 10, 300), (30, 30, 300), (5, 55, 300)]
SIZES += [(3, 3, 300), (4, 4, 300), (5, 5, 5000), (30, 30, 5000)]
CLUSTERED = {
    "barlow-keto": (["cage", "mouse"], "cage", ["site"], "day"),
    "jacobs-families": (["family"], "family", [], None),
    "twins-uk": (["family", "subject", "plate"], "family", [], None),
    "twins-uk, by plate": (["family", "subject", "plate"], "plate", [], None),
    "he-formula-trial": (["subject"], "subject", [], "month"),
    "ecam": (["subject"], "subject", [], "month"),
    "hmp2-ibd": (["subject"], "subject", [], None),
}
"""The levels, the one to which arms are dealt, the covariates and the time."""


def has_find(found: Effects) -> bool:
    """In any table, for any term that has the arm in it."""
    rows = pd.concat([found.table, found.overall])
    names = rows["term"].str.partition(" | ")[0]
    return bool(rows["selected"][names.str.contains("arm")].any())


def shuffled(repeats: int) -> Iterator[dict[str, object]]:
    """Beyond 300 taxa, random people of several cohorts stand side by side as one sample."""
    tables = [counts for counts, _ in cases_and_controls().values()]
    for first, second, taxa in SIZES:
        finds, size = [], first + second
        for number in range(repeats // (1 + 3 * (taxa > 300))):
            rng = rng_for(0, first, second, taxa, number)
            parts: list[Array] = []
            while sum(part.shape[1] for part in parts) < (taxa if taxa > 300 else 1):
                values = tables[rng.integers(len(tables))].sample(size, random_state=rng).to_numpy()
                parts.append(values[:, (values > 0).sum(axis=0) >= max(size / 10, 3)])
            counts = np.hstack(parts)
            counts = counts[:, rng.permutation(counts.shape[1])[:taxa]]
            arm = pd.Series(np.arange(size) < first, name="arm")
            finds.append(has_find(cotaxa.effects(counts, None, False, group=arm)))
        yield {
            "arms": f"{first} and {second}",
            "taxa": taxa,
            "tables": len(finds),
            "any find": np.mean(finds),
        }


def unequal_spread(repeats: int) -> Iterator[dict[str, object]]:
    arm = pd.Series(np.arange(65) < 5, name="arm")
    for ratio in (2, 0.5):
        finds = []
        for number in range(repeats):
            rng = rng_for(0, "spread", number)
            logs = (
                rng.normal(0, 1.5, 100)
                + rng.normal(size=(65, 100)) * np.where(arm, ratio, 1)[:, None]
            )
            counts = rng.poisson(20_000 * np.exp(logs) / np.exp(logs).sum(axis=1, keepdims=True))
            finds.append(has_find(cotaxa.effects(counts, None, False, group=arm)))
        yield {"spread of the 5 over that of the 60": ratio, "any find": np.mean(finds)}


def thinned(counts: pd.DataFrame, rows: pd.Series, rng: np.random.Generator) -> pd.DataFrame:
    """Every seventh taxon falls fourfold in these rows."""
    kept = np.where(np.outer(rows, np.arange(counts.shape[1]) % 7 == 3), 0.25, 1)
    return counts * 0 + rng.binomial(counts, kept) if counts.max(axis=None) > 1 else counts * kept


def recall(found: Effects, counts: pd.DataFrame) -> float:
    rows = found.table[found.table["term"] == "arm[True]"].set_index("taxon")
    return float(rows["selected"][counts.columns[3::7]].mean())


def clustered(repeats: int) -> Iterator[dict[str, object]]:
    for name, (levels, dealt, covariates, time) in CLUSTERED.items():
        counts, about = study(name.partition(",")[0])
        counts, codes, results = commonest(counts), pd.factorize(about[dealt])[0], []
        for number in range(repeats):
            rng = rng_for(0, name, number)
            arm = pd.Series(
                rng.permutation(codes.max() + 1)[codes] % 2 == 1, about.index, name="arm"
            )
            if name == "barlow-keto" and arm.groupby(about["diet"]).nunique().max() == 1:
                continue  # one deal in ten gives the real diets
            design = about[covariates], about[levels]
            options = {"group": arm, "time": about[time] if time else None}
            null = cotaxa.effects(counts, *design, **options)
            row = {
                "any find": has_find(null),
                "p < 0.05": (null.rows(["arm[True]"])["p"] < 0.05).mean(),
            }
            if number < repeats / 5:
                row["recall"] = recall(
                    cotaxa.effects(thinned(counts, arm, rng), *design, **options), counts
                )
            results.append(row)
        yield {"study": name, "clusters": codes.max() + 1, **pd.DataFrame(results).mean()}


def cost_of_a_level(repeats: int) -> Iterator[dict[str, object]]:
    """Recall with and without a level that the change does not depend on."""
    mice, about = study("barlow-keto")
    mice, people, rows = commonest(mice, 50), commonest(populations()["paper"]), []
    for number in range(repeats):
        rng = rng_for(0, "level", number)
        draws = pd.Series(rng.random(len(about)), about.index, name="arm")
        arm = draws.groupby(about["mouse"]).rank(pct=True) > 0.5
        counts, covariates = thinned(mice, arm, rng), about[["site", "day", "diet"]]
        for name, levels in (("without", ["mouse"]), ("with", ["cage", "mouse"])):
            found = cotaxa.effects(counts, covariates, about[levels], group=arm)
            rows.append(("within real mice, in 6 cages", name, recall(found, counts)))
        counts = people.sample(160, random_state=rng)
        cage = pd.Series(np.arange(160) % 8, counts.index, name="cage")
        arm = (cage < 4).rename("arm")
        counts = thinned(counts, arm, rng)
        for name, subject in (("without", False), ("with", cage)):
            found = cotaxa.effects(counts, None, subject, group=arm)
            rows.append(("between 8 random sets of 20 people", name, recall(found, counts)))
    for change, own in pd.DataFrame(rows, columns=["change", "level", "recall"]).groupby("change"):
        yield {"change": change, **own.groupby("level")["recall"].mean()}


PARTS = {"shuffled": (shuffled, 200), "spread": (unequal_spread, 200)}
PARTS |= {"clustered": (clustered, 50), "level": (cost_of_a_level, 20)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)} (default: all)")
    warnings.simplefilter("ignore")
    for name in parser.parse_args().parts or PARTS:
        part, repeats = PARTS[name]
        show(name, pd.DataFrame(part(repeats)))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
