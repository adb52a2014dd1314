"""Error rates, power and cost of `cotaxa.network` with `time`, on known truths and real series.

`python -m benchmarks.time_series [--seed N] [--repeats N] [WORD ...]` runs the scenarios whose
names hold one of the words, or all of them.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import solve_discrete_lyapunov
from scipy.special import ndtr, ndtri
from scipy.stats import rankdata

from benchmarks import measure, real_data
from benchmarks.communities import Community, score
from cotaxa.analyses.network.estimate import network
from cotaxa.arrays import Array, IntArray
from cotaxa.seeds import rng_for

CLOCKS = {
    "moving-pictures": "day",
    "ecam": "day_of_life",
    "hmp2-ibd": "collection",
    "he-formula-trial": "month",
}
"""Each study's time column."""
REAL_TAXA = 100
PLANTED = 10
Scores = dict[str, float]


class Study(NamedTuple):
    counts: pd.DataFrame
    subject: pd.Series | None
    time: pd.Series


class Truths(NamedTuple):
    within: Array
    between: Array
    lagged: Array
    """Targets by sources, between latent scores of variance 1."""
    persistence: Array
    between_share: Array


@dataclass(frozen=True)
class Cohort:
    """A vector autoregression about each subject's level, sent through real margins."""

    subjects: int = 30
    visits: int = 15
    taxa: int = 50
    effects: int = 25
    """Lagged ones, of 0.3 and either sign."""
    shape: str = "random"
    """Of both graphs, as in `Community`."""
    decays: tuple[float, float] = (0.5, 0.5)
    between: float = 1.0
    """The variance of the levels. That of the innovations is 1."""
    missed: float = 0
    trend: float = 0
    """The size of each taxon's loadings on two courses in time that all subjects share."""
    gradient: float = 0
    """The same for two hidden gradients of each subject's own, one slow and one without memory."""
    white: float = 0
    """The variance of noise that each taxon gets at each visit, apart from sequencing."""
    depths: tuple[int, int] | None = None

    def draw(self, real: pd.DataFrame, rng: np.random.Generator) -> tuple[Study, Truths]:
        community = Community(self.shape, self.taxa)
        within, between = community.truth(rng), community.truth(rng)
        lagged = np.zeros((self.taxa, self.taxa))
        places = rng.choice(np.flatnonzero(1 - np.eye(self.taxa)), self.effects, replace=False)
        lagged.flat[places] = rng.choice([-0.3, 0.3], self.effects)
        carry = lagged + np.diag(rng.uniform(*self.decays, self.taxa))
        steady = solve_discrete_lyapunov(carry, within.root @ within.root.T)
        state = rng.multivariate_normal(np.zeros(self.taxa), steady, self.subjects)
        levels = self.between**0.5 * between.draw(self.subjects, rng)
        trends, gradients = rng.standard_normal((2, 2, self.taxa))
        slow, rows = rng.standard_normal(self.subjects), []
        for visit in range(self.visits):
            state = state @ carry.T + within.draw(self.subjects, rng)
            slow = 0.9 * slow + 0.19**0.5 * rng.standard_normal(self.subjects)
            hidden = np.column_stack([slow, rng.standard_normal(self.subjects)]) @ gradients
            age = visit / self.visits
            course = np.array([3 * np.exp(-4 * age), np.sin(7 * age)]) @ trends
            white = self.white**0.5 * rng.standard_normal(state.shape)
            rows.append(levels + state + self.trend * course + self.gradient * hidden + white)
        latent = np.concatenate(rows)
        spread = latent.std(axis=0)
        quantiles = ndtr((latent - latent.mean(axis=0)) / spread)
        abundance = np.array(list(map(np.quantile, community.margins(real, rng).T, quantiles.T))).T
        depths = rng.choice(real.sum(axis=1).to_numpy(np.int64), len(latent))
        if self.depths:
            depths = rng.integers(*self.depths, len(latent))
        kept = rng.permutation(np.flatnonzero(rng.random(len(latent)) >= self.missed))
        subject = pd.Series(kept % self.subjects) if self.subjects > 1 else None
        counts = _sequenced(abundance[kept], depths[kept], rng)
        return Study(counts, subject, pd.Series(7.0 * (kept // self.subjects))), Truths(
            within.partial,
            between.partial,
            lagged * spread / spread[:, None],
            (carry @ steady).diagonal() / (steady.diagonal() + self.white),
            self.between / (self.between + steady.diagonal() + self.white),
        )


COHORTS = {
    "cohort": Cohort(),
    "cohort, a quarter missed": Cohort(missed=0.25),
    "cohort, shared trend": Cohort(trend=1),
    "cohort, hidden gradients": Cohort(gradient=0.6),
    "cohort, unequal persistence": Cohort(decays=(0, 0.8)),
    "cohort, 150 x 4": Cohort(150, 4),
    "cohort, 200 x 15": Cohort(200),
    "one series of 400": Cohort(1, 400),
    "3 series of 150": Cohort(3, 150),
    "no lags": Cohort(effects=0),
    "no lags, a quarter missed": Cohort(effects=0, missed=0.25),
    "no lags, shared trend": Cohort(effects=0, trend=1),
    "no lags, hidden gradients": Cohort(effects=0, gradient=0.6),
    "no lags, 400 x 4": Cohort(400, 4, effects=0, decays=(0, 0.9)),
    "no lags, shallow, cliques": Cohort(100, effects=0, shape="cliques", depths=(300, 900)),
    "no lags, white noise, cliques": Cohort(100, effects=0, shape="cliques", white=0.5),
    "no lags, 12 taxa": Cohort(100, taxa=12, effects=0, decays=(0, 0.9)),
    "nothing": Cohort(effects=0, shape="none"),
}


def simulated(cohort: Cohort, real: pd.DataFrame, rng: np.random.Generator) -> Scores:
    study, truths = cohort.draw(real, rng)
    found = network(study.counts, subject=study.subject, time=study.time, rng=rng, splits=1)
    assert found.time is not None
    lagged = found.time.lagged.rename(columns={"target": "taxon_a", "source": "taxon_b"})
    parts = {
        "within": score(found.within, truths.within),
        "lagged": score(lagged, truths.lagged),
    }
    if "between" in found.time.networks:
        parts["between"] = score(found.between, truths.between)
    hits = parts["lagged"]["edges"] - parts["lagged"]["false_edges"]
    parts["lagged"]["f1"] = 2 * hits / (parts["lagged"]["edges"] + (cohort.effects or np.nan))
    shown = {"f1": "F1", "false_edges": "false", "edges": "edges", "coverage_of_edges": "covered"}
    scores = {f"{name} {shown[key]}": parts[name][key] for name in parts for key in shown}
    dynamics = found.time.dynamics.set_index("taxon")
    for name in ("persistence", "between_share"):
        scores[f"{name} bias"] = (dynamics[name] - getattr(truths, name)[dynamics.index]).mean()
    return scores


def real_studies(folder: Path) -> Iterator[tuple[str, Study]]:
    """Each study's commonest taxa, in order of time. A long series also stands by itself."""
    for name, clock in CLOCKS.items():
        if not (folder / name).is_dir():
            continue
        table, about = real_data.study(folder / name)
        about = about.sort_values(["subject", clock])
        table = real_data.commonest(table.loc[about.index], REAL_TAXA)
        about, table = (
            each[table.sum(axis=1) > 0].reset_index(drop=True) for each in (about, table)
        )
        table.columns = pd.RangeIndex(table.shape[1])
        yield name, Study(table, about["subject"], about[clock])
        for number, (_, own) in enumerate(about.groupby("subject"), start=1):
            if len(own) > 100:
                counts, time = table.loc[own.index], own[clock]
                yield f"{name}, series {number}", Study(counts, None, time)


def unlinked(study: Study, how: str, plant: bool, rng: np.random.Generator) -> Scores:
    """Make a study's taxa independent, keep each one's course, and perhaps plant edges.

    `turned` turns each taxon round within each subject by its own lag. Pairs that get lags within
    two visits of each other in a long series stay dependent, and are counted apart. `swapped` gives
    each taxon another subject's values at the nearest times, which keeps the shared trend.
    """
    counts, subject, time = study
    shares, times = counts.to_numpy() / counts.to_numpy().sum(axis=1)[:, None], time.to_numpy()
    labels = np.zeros(len(counts)) if subject is None else subject.to_numpy()
    series, taxa = [np.flatnonzero(labels == each) for each in np.unique(labels)], shares.shape[1]
    moved, near = shares.copy(), np.zeros((taxa, taxa), dtype=bool)
    if how == "turned":
        for rows in series:
            lags = rng.integers(rows.size, size=taxa)
            moved[rows] = np.take_along_axis(shares[rows], _turn(rows.size, lags), axis=0)
            near |= ((lags[:, None] - lags + 2) % rows.size <= 4) & (rows.size > 100)
    else:
        for taxon in range(taxa):
            for rows, donor in zip(series, rng.permutation(len(series)), strict=True):
                nearest = np.abs(times[rows, None] - times[series[donor]]).argmin(axis=1)
                moved[rows, taxon] = shares[series[donor][nearest], taxon]
    chosen = rng.permutation(max(taxa // 2, 4 * PLANTED))[: 4 * PLANTED * plant].reshape(2, -1, 2)
    for delay, planted in enumerate(chosen):
        for source, target in planted:
            moved[:, target] = _follow(moved[:, target], moved[:, source], series, delay)
    depths = counts.sum(axis=1).to_numpy()
    table = _sequenced(moved, depths, rng) if depths.max() > 100 else pd.DataFrame(moved)
    found = network(table.set_axis(counts.index), subject=subject, time=time, rng=rng, splits=1)

    related = np.zeros((2, taxa, taxa), dtype=bool)
    for kind, (first, second) in enumerate(chosen.transpose(0, 2, 1)):
        related[kind, first, second] = related[kind, second, first] = True
    scores, apart = {}, 0
    for name in ("edges", "within", "lagged", *(["between"] if how == "swapped" else [])):
        edges = getattr(found, name)
        first, second = edges[edges["selected"]].iloc[:, :2].to_numpy(int).T
        unrelated = ~related[:, first, second].any(axis=0)
        scores[f"{name} false"] = (unrelated & ~near[first, second]).sum()
        apart += (unrelated & near[first, second]).sum() * (name != "edges")
        if plant and name in ("within", "lagged"):
            wanted = set(
                map(frozenset if name == "within" else tuple, chosen[int(name == "lagged")])
            )
            pairs = map(frozenset if name == "within" else tuple, zip(first, second, strict=True))
            scores[f"{name} recall"] = len(wanted.intersection(pairs)) / PLANTED
    return scores | {"same lag": apart}


def cost(cohort: Cohort, real: pd.DataFrame, rng: np.random.Generator) -> Scores:
    counts, subject, time = cohort.draw(real, rng)[0]
    plain = measure.cpu_seconds(lambda: network(counts, rng=0))[0]
    timed = measure.cpu_seconds(lambda: network(counts, subject=subject, time=time, rng=0))[0]
    return {"plain CPU s": plain, "with time CPU s": timed, "ratio": timed / plain}


def _turn(size: int, lags: IntArray) -> IntArray:
    return (np.arange(size)[:, None] + lags) % size


def _follow(target: Array, source: Array, series: list[IntArray], delay: int) -> Array:
    """`target`'s values, reordered as if its normal score gained 0.4 of the source's deviation."""
    own, other = (ndtri(rankdata(each) / (each.size + 1)) for each in (target, source))
    for rows in series:
        own[rows[delay:]] += 0.4 * (other[rows] - other[rows].mean())[: rows.size - delay]
    return np.asarray(np.sort(target)[rankdata(own, "ordinal").astype(int) - 1])


def _sequenced(abundance: Array, depths: IntArray, rng: np.random.Generator) -> pd.DataFrame:
    abundance = abundance + 1e-30
    return pd.DataFrame(rng.multinomial(depths, abundance / abundance.sum(axis=1)[:, None]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=10)
    args, _ = parser.parse_known_args()
    real = measure.paper_counts()
    sizes = [Cohort(10, 8, 20, 10), Cohort(), Cohort(1, 400, 300), Cohort(250, 20, 300)]
    sections: dict[str, dict[str, Callable[[np.random.Generator], Scores]]] = {
        "Simulated": {name: partial(simulated, each, real) for name, each in COHORTS.items()},
        "Real series": {
            f"real {name}, {how}{', planted' * plant}": partial(unlinked, study, how, plant)
            for name, study in real_studies(real_data.STUDIES)
            for how in ("turned", "swapped")
            for plant in (False, True)
            if how == "turned" or (study.subject is not None and study.subject.nunique() > 10)
        },
        "Cost": {
            f"cost {each.subjects} x {each.visits} x {each.taxa}": partial(cost, each, real)
            for each in sizes
        },
    }
    for title, trials in sections.items():
        rows = {}
        for name, trial in trials.items():
            if not args.words or any(word in name for word in args.words):
                runs = pd.DataFrame(trial(rng_for(args.seed, name, n)) for n in range(args.repeats))
                rows[name] = runs.median() if title == "Cost" else runs.mean()
        if rows:
            measure.show(title, pd.DataFrame(rows).T.round(2).reset_index(names="scenario"))


if __name__ == "__main__":
    main()
