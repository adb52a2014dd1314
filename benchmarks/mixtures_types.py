"""How often `find_types` calls types distinct: in continua, pooled habitats and repeated people."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.measure import paper_counts, show
from benchmarks.real_data import commonest, study
from cotaxa.analyses.mixtures.types import find_types
from cotaxa.arrays import Array, IntArray
from cotaxa.families.composition import closure
from cotaxa.seeds import rng_for

TABLES = 12
TAXA = 40
SHAPES = ("factors", "two factors", "straight", "niches", "peaks")
World = tuple[IntArray, IntArray | None]


def sequenced(logs: Array, rng: np.random.Generator) -> IntArray:
    return rng.multinomial(rng.integers(3000, 20_000, len(logs)), closure(np.exp(logs)))


def continuum(shape: str, rng: np.random.Generator) -> World:
    logs, t = rng.normal(rng.normal(0, 1.5, TAXA), 1, (200, TAXA)), rng.uniform(-1.7, 1.7, (200, 1))
    added = {
        "factors": rng.normal(size=(200, 4)) @ rng.normal(0, 0.6, (4, TAXA)),
        "two factors": rng.normal(size=(200, 2)) @ rng.normal(0, 1.5, (2, TAXA)),
        "peaks": 4 * np.exp(-((t - rng.uniform(-1.7, 1.7, TAXA)) ** 2)),
        "straight": t * rng.normal(0, 1.5, TAXA),
        "niches": -((t - rng.uniform(-2, 2, TAXA)) ** 2) / 0.8,
    }
    return sequenced(logs + added[shape], rng), None


def plane(rng: np.random.Generator) -> World:
    """Two evenly sampled gradients, on which each taxon has a niche."""
    logs = rng.normal(rng.normal(0, 1.5, TAXA), 1, (200, TAXA))
    places, niches = rng.uniform(-1.7, 1.7, (200, 1, 2)), rng.uniform(-2, 2, (TAXA, 2))
    return sequenced(logs - ((places - niches) ** 2).sum(axis=2) / 0.8, rng), None


def soils(rng: np.random.Generator) -> World:
    """250 real samples along a gradient of pH, with their 80 commonest taxa."""
    return rng.permutation(commonest(study("central-park-soil")[0], 80).to_numpy())[:250], None


def habitats(count: int, abundant: bool, rng: np.random.Generator) -> World:
    """Real samples, whose columns are permuted anew in each habitat."""
    paper = paper_counts().to_numpy()
    columns = np.argsort(-closure(paper).mean(axis=0)) if abundant else np.arange(TAXA)
    counts = rng.permutation(paper[:, columns[:TAXA]])[:240]
    for habitat in range(count):
        counts[habitat::count] = counts[habitat::count][:, rng.permutation(TAXA)]
    return counts[counts.any(axis=1)], None


def repeats(people: int, types: int, rng: np.random.Generator) -> World:
    """Five samples of each person, which differ far less than people do."""
    owners = np.repeat(np.arange(people), 5)
    logs = rng.normal(rng.normal(0, 1.5, (types, TAXA))[np.arange(people) % types], 1)
    logs += rng.normal(size=(people, 4)) @ rng.normal(0, 0.3, (4, TAXA))
    return sequenced(rng.normal(logs[owners], 0.4), rng), owners


WORLDS: dict[str, Callable[[np.random.Generator], World]] = {
    **{f"continuum: {s}": partial(continuum, s) for s in SHAPES},
    "continuum: plane": plane,
    "continuum: soils": soils,
    **{f"{n} habitats, abundant taxa": partial(habitats, n, True) for n in (2, 3, 4)},
    **{f"{n} habitats, first taxa": partial(habitats, n, False) for n in (2, 3, 4)},
    **{f"{n} people, {k} types": partial(repeats, n, k) for n, k in [(12, 1), (12, 2), (30, 2)]},
}


def main() -> None:
    rows = []
    for name, world in WORLDS.items():
        sizes, distinct = [], 0
        for seed in range(TABLES):
            counts, subject = world(rng_for(seed, name))
            found = find_types(
                counts, subject=subject, rng=seed, starts=1, resamples=1, generations=1
            )
            sizes.append(str(found.mixture.k))
            distinct += found.distinct
        rows.append({"world": name, "k": " ".join(sizes), "distinct": distinct})
    show(f"Verdicts on {TABLES} tables each", pd.DataFrame(rows))


if __name__ == "__main__":
    main()
