"""`cotaxa.network` under batches, gradients and repeats that nobody declares.

`python -m benchmarks.hidden_structure [--seed N] [--effort X] [WORD ...]`. `STRATA`, `SERIES` and
`COHORTS` say which columns of the real studies are used.
"""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtr

from benchmarks import measure, real_data
from benchmarks.communities import Community, Truth, score
from benchmarks.networks import Scenarios, Trial, arguments, run
from cotaxa.analyses.network.estimate import network
from cotaxa.arrays import Array, IntArray

Structure = Callable[[Array, Truth, np.random.Generator], Array]

STRATA = {
    "central-park-soil": "ph",
    "ecam": "month",
    "hmp-v35": "site",
    "hmp2-ibd": "diagnosis",
    "moving-pictures": "subject",
    "oaks": "tree",
    "twins-uk": "plate",
    "vandeputte": "diagnosis",
}
SERIES = {"moving-pictures": "day"}
COHORTS = {"ecam": "day_of_life", "hmp2-ibd": "collection"}
SAMPLES, TAXA, VISITS = 560, 100, 10


def plain(latent: Array, _: Truth, rng: np.random.Generator) -> Array:
    return latent


def three_batches(latent: Array, _: Truth, rng: np.random.Generator) -> Array:
    shifts = rng.normal(0, 0.8, (3, latent.shape[1]))
    return _standard(latent + shifts[rng.integers(3, size=len(latent))])


def two_batches(latent: Array, _: Truth, rng: np.random.Generator) -> Array:
    samples, taxa = latent.shape
    shift = (rng.permutation(taxa) < taxa / 4) * rng.choice([-2, 2], taxa)
    return _standard(latent + np.outer(rng.integers(2, size=samples), shift))


def four_gradients(latent: Array, _: Truth, rng: np.random.Generator) -> Array:
    samples, taxa = latent.shape
    return _standard(latent + rng.normal(size=(samples, 4)) @ rng.normal(0, 0.45, (4, taxa)))


def subjects_of_five(latent: Array, truth: Truth, rng: np.random.Generator) -> Array:
    subjects = np.arange(len(latent)) // 5
    return np.asarray(0.4**0.5 * latent + 0.6**0.5 * truth.draw(subjects[-1] + 1, rng)[subjects])


def sequenced_twice(latent: Array, _: Truth, rng: np.random.Generator) -> Array:
    return latent[np.arange(len(latent)) // 2]


def one_series(latent: Array, _: Truth, rng: np.random.Generator) -> Array:
    series = latent.copy()
    for visit in range(1, len(series)):
        series[visit] = 0.8 * series[visit - 1] + 0.6 * latent[visit]
    return series


STRUCTURES: dict[str, Structure] = {
    "none": plain,
    "three batches": three_batches,
    "two batches": two_batches,
    "four gradients": four_gradients,
    "subjects of five": subjects_of_five,
    "sequenced twice": sequenced_twice,
    "one series": one_series,
}


def simulated(
    structure: Structure, community: Community, real: pd.DataFrame, rng: np.random.Generator
) -> dict[str, float]:
    truth, margins = community.truth(rng), community.margins(real, rng)
    latent = rng.permutation(structure(truth.draw(community.samples, rng), truth, rng))
    abundance = np.column_stack(list(map(np.quantile, margins.T, ndtr(latent).T)))
    return _scored(abundance, rng.choice(real.sum(axis=1), len(latent)), truth.partial, rng)


def near_copies(real: pd.DataFrame, rng: np.random.Generator) -> dict[str, float]:
    """Two OTUs of one organism among 21 taxa. `edges` is 1 if they are found, at 0.9 or more."""
    community, precision = Community(taxa=21, samples=80), np.eye(21)
    precision[0, 1] = precision[1, 0] = -0.99
    truth, margins = Truth.of(precision), community.margins(real, rng)
    if rng.random() < 0.5:
        margins[:, 1] = margins[:, 0] * rng.uniform(0.3, 1)
    edges = network(community.draw(truth, margins, real, rng).counts, splits=1).edges
    found = edges.query("taxon_a == 0 and taxon_b == 1 and selected and partial_correlation >= 0.9")
    return score(edges, truth.partial) | {"edges": len(found)}


def within_strata(folder: Path, shape: str, rng: np.random.Generator) -> dict[str, float]:
    """Each stratum keeps its real margins. Each taxon's order within it follows a known graph."""
    table, metadata = _study(folder)
    column = metadata[STRATA[folder.name]]
    rows = rng.permutation(len(table))[:SAMPLES]
    is_number = pd.api.types.is_numeric_dtype(column) and column.nunique() > 20
    strata = pd.factorize(pd.qcut(column, 4, duplicates="drop") if is_number else column)[0][rows]
    shares, depths = _commonest(table.iloc[rows])
    truth = Community(shape, shares.shape[1]).truth(rng)
    latent = truth.draw(len(shares), rng)
    for stratum in np.unique(strata):
        own = strata == stratum
        ranks = latent[own].argsort(axis=0).argsort(axis=0)
        shares[own] = np.take_along_axis(np.sort(shares[own], axis=0), ranks, axis=0)
    return _scored(shares, depths, truth.partial, rng)


def turned_series(folder: Path, rng: np.random.Generator) -> dict[str, float]:
    """The longest series, each taxon turned by its own lag. Taxa of equal lag stay dependent."""
    table, metadata = _study(folder)
    own = metadata[metadata["subject"] == metadata["subject"].mode()[0]]
    shares, depths = _commonest(table.loc[own.sort_values(SERIES[folder.name]).index])
    turned = np.column_stack([np.roll(taxon, rng.integers(len(taxon))) for taxon in shares.T])
    return _scored(turned, depths, np.zeros((shares.shape[1],) * 2), rng)


def swapped_subjects(folder: Path, declared: bool, rng: np.random.Generator) -> dict[str, float]:
    """Each taxon takes each subject's first ten visits from another subject."""
    table, metadata = _study(folder)
    visits = metadata.sort_values(["subject", COHORTS[folder.name]]).groupby("subject")
    kept = visits.filter(lambda own: len(own) >= VISITS).groupby("subject").head(VISITS)
    shares, depths = _commonest(table.loc[kept.index])
    swapped = [rng.permutation(taxon.reshape(-1, VISITS)).ravel() for taxon in shares.T]
    subject = kept["subject"].to_numpy() if declared else None
    return _scored(np.column_stack(swapped), depths, np.zeros((shares.shape[1],) * 2), rng, subject)


def scenarios() -> Scenarios:
    trials: Scenarios = {
        name: (40, partial(simulated, structure, Community()))
        for name, structure in STRUCTURES.items()
    }
    trials["none, 100 samples"] = (40, partial(simulated, plain, Community(samples=100)))
    trials["none, 20 taxa"] = (100, partial(simulated, plain, Community(taxa=20)))
    trials["three batches, 1,500 samples"] = (
        10,
        partial(simulated, three_batches, Community(samples=1500)),
    )
    trials["near copies"] = (200, near_copies)

    def real(trial: Callable[[np.random.Generator], dict[str, float]]) -> tuple[int, Trial]:
        return 8, lambda _, rng: trial(rng)

    for folder in sorted(real_data.STUDIES.glob("*/")):
        if folder.name in STRATA:
            trials[f"{folder.name}: planted"] = real(partial(within_strata, folder, "random"))
            trials[f"{folder.name}: shuffled"] = real(partial(within_strata, folder, "none"))
        if folder.name in SERIES:
            trials[f"{folder.name}: turned"] = real(partial(turned_series, folder))
        if folder.name in COHORTS:
            trials[f"{folder.name}: swapped"] = real(partial(swapped_subjects, folder, False))
            trials[f"{folder.name}: swapped, declared"] = real(
                partial(swapped_subjects, folder, True)
            )
    return trials


def _standard(latent: Array) -> Array:
    return np.asarray((latent - latent.mean(axis=0)) / latent.std(axis=0))


@cache
def _study(folder: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Without its shallowest samples. Proportions become counts at a depth of 100,000."""
    table, metadata = real_data.study(folder)
    table = (table * 1e5).round() if table.max(axis=None) <= 1 else table
    table = table[table.sum(axis=1) >= table.sum(axis=1).median() / 5]
    return table, metadata.loc[table.index]


def _commonest(table: pd.DataFrame) -> tuple[Array, IntArray]:
    counts = real_data.commonest(table, TAXA).to_numpy(np.int64)
    depths = counts.sum(axis=1)
    return counts / np.maximum(depths, 1)[:, None], depths


def _scored(
    abundance: Array,
    depths: IntArray,
    truth: Array,
    rng: np.random.Generator,
    subject: IntArray | None = None,
) -> dict[str, float]:
    """Close, sequence, and estimate with nothing declared but any `subject`."""
    shares = (abundance + 1e-300) / (abundance + 1e-300).sum(axis=1, keepdims=True)
    found = network(rng.multinomial(depths, shares), subject=subject, rng=rng, splits=1)
    return score(found.edges, truth) | {"gradients": found.gradients.shape[1]}


def main() -> None:
    given = arguments(__doc__).parse_args()
    rows = run(scenarios(), given.words, given.seed, given.effort)
    rows["false_share"] = rows["false_edges"] / rows["edges"].clip(lower=1e-9)
    measure.show("Means over tables, with the false share pooled", rows)


if __name__ == "__main__":
    main()
