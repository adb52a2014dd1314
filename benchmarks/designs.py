"""What settling a design finds: in real samples with planted structure, and in a large study."""

import argparse
import warnings

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

import cotaxa
from benchmarks.measure import cpu_seconds, show
from benchmarks.real_data import STUDIES
from cotaxa.analyses.arguments import as_dataset
from cotaxa.study.checks import CheckWarning
from cotaxa.study.design import Design
from cotaxa.tables.filters import apply_filters
from cotaxa.tables.table import Table


def study(name: str) -> Table:
    return cotaxa.read_table(STUDIES / name / "table.tsv.gz", STUDIES / name / "metadata.tsv")


def any_find(counts: ArrayLike, design: Design) -> bool:
    return bool(cotaxa.effects(counts, design).table["selected"].any())


def caged(people: pd.DataFrame, spread: float, rng: np.random.Generator) -> dict[str, float]:
    """32 real samples, dealt to 8 cages that shift their taxa, in two arms that do not differ."""
    counts, cage = people.sample(32, random_state=rng), np.arange(32) // 4
    shares = counts * np.exp(rng.normal(0, spread, (8, counts.shape[1])))[cage]
    drawn = rng.multinomial(5000, shares.div(shares.sum(axis=1), axis=0))
    decoys = {f"decoy {size}": rng.integers(size, size=32) for size in range(2, 12)}
    design = as_dataset(drawn, group=cage // 4, metadata=pd.DataFrame(decoys | {"x": cage})).design
    return {
        "SD of cages": spread,
        "cages found": "x" in design.found,
        "other found": any(each.column != "x" for each in design.findings),
        "any find": any_find(drawn, design),
        "without search": any_find(drawn, as_dataset(drawn, group=cage // 4).design),
    }


def numbered(repeats: Table, is_crossover: bool, rng: np.random.Generator) -> dict[str, bool]:
    """Subjects 1 to 4, with three real samples in each of two arms that do not differ."""
    rows = repeats.metadata.groupby("subject", observed=True).indices.values()
    series = [each for each in rows if len(each) >= 6]
    chosen = [series[at] for at in rng.permutation(len(series))[: 4 if is_crossover else 8]]
    taken = [rng.permutation(each)[: 24 // len(chosen)] for each in chosen]
    counts, row = repeats.data.to_numpy()[np.concatenate(taken)], np.arange(24)
    design = as_dataset(counts, subject=row // 6, group=row // 3 % 2).design
    return {
        "crossover": is_crossover,
        "read as eight": design.n_units == 8,
        "any find": any_find(counts, design),
    }


def filtered(people: Table, step: str, rng: np.random.Generator) -> dict[str, object]:
    """The finds between 30 and 170 people who are dealt at random."""
    table = people.subset(samples=rng.permutation(people.shape[0]) < 200)
    arm = pd.Series(rng.permutation(200) < 30, table.sample_ids, name="arm").astype(str)
    kept = apply_filters(table, [{step: 0.1}], [arm])[0].data
    finds = cotaxa.effects(kept, arm.to_frame()).table["selected"].sum()
    return {"step": step, "taxa": kept.shape[1], "any find": finds > 0}


def large(rng: np.random.Generator) -> tuple[float, Design]:
    """20,000 samples of 10,000 people in families, on 200 plates, with 197 columns of noise."""
    person = np.arange(20_000) // 2
    planted = {"person": person, "family": person // 3, "plate": rng.integers(200, size=20_000)}
    logs = sum(rng.normal(0, 0.6, (20_000, 300))[each] for each in planted.values())
    table = Table.from_frame(pd.DataFrame(rng.poisson(np.exp(rng.normal(logs)))))
    sizes = np.resize([2, 5, 50, 3000, 15_000], 197)
    noise = {f"noise {at}": rng.integers(size, size=20_000) for at, size in enumerate(sizes)}
    metadata = pd.DataFrame(planted | noise, table.sample_ids).astype(str)
    return cpu_seconds(lambda: as_dataset(table, group=person // 3 % 2, metadata=metadata).design)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=200)
    runs, rng = range(parser.parse_args().repeats), np.random.default_rng(0)
    warnings.simplefilter("ignore", CheckWarning)
    people = study("baxter-otus")
    rows = pd.DataFrame(caged(people.data, sd, rng) for sd in (0, 0.5, 0.75, 1) for _ in runs)
    show("Cages", rows.groupby("SD of cages", as_index=False).mean())
    for name in ("hmp2-ibd", "ecam"):
        table = study(name)
        rows = pd.DataFrame(numbered(table, kind, rng) for kind in (False, True) for _ in runs)
        show(f"Subjects 1 to 4 from {name}", rows.groupby("crossover", as_index=False).mean())
    for name in ("baxter-otus", "twins-uk"):
        table, steps = study(name), ("prevalence", "group_prevalence")
        finds = pd.DataFrame(
            filtered(table, step, np.random.default_rng(run)) for step in steps for run in runs
        )
        show(f"Shuffled labels in {name}", finds.groupby("step", as_index=False).mean())
    seconds, design = large(rng)
    print(f"\nThe large study takes {seconds:.1f} s, and shows {', '.join(design.found)}.")


if __name__ == "__main__":
    main()
