"""Whether a classifier can tell simulated samples from real ones, and what a fit costs.

Run as `python -m benchmarks.realism [--splits N] [--seed S]`.
"""

import argparse
import tracemalloc
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from scipy.special import entr, ndtr, ndtri
from scipy.stats import ks_2samp, zscore
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_score

from benchmarks.measure import cpu_seconds, paper_counts, show, twins_counts
from benchmarks.real_data import cohorts, commonest, study
from cotaxa import DirichletMultinomial, LatentCopula, network
from cotaxa.arrays import Array, IntArray
from cotaxa.families.composition import closure
from cotaxa.latent.simulation.copula import covariance_of_repeats
from cotaxa.seeds import rng_for

COVARIATES = {
    "baxter-otus": ["diagnosis", "sex"],
    "central-park-soil": ["ph", "moisture"],
    "ecam": ["month", "delivery"],
    "twins-uk": ["age"],
    "vandeputte": ["diagnosis"],
}

Simulator = Callable[[IntArray, int, np.random.Generator], IntArray]
"""From training counts, a number of samples and a stream, to new counts."""


class Realism(NamedTuple):
    auc: float
    """0.5 if simulated and held-out samples cannot be told apart."""
    distance_ratio: float
    """Under 0.9 if the simulated samples are close to copies of the training samples."""
    depth_ratio: float
    """The median simulated depth over the median held-out depth."""
    depth_ks: float
    """The largest gap between the two distributions of depth."""


def latent_copula(train: IntArray, n: int, rng: np.random.Generator) -> IntArray:
    return LatentCopula.fit(train, rng=rng).sample(n, rng)


def dirichlet_multinomial(train: IntArray, n: int, rng: np.random.Generator) -> IntArray:
    return DirichletMultinomial.fit(train).sample(n, rng)


def rank_copula(train: IntArray, n: int, rng: np.random.Generator) -> IntArray:
    """A Gaussian copula on the observed shares, with empirical margins and ties at random."""
    shares = closure(train)
    ranks = (shares + 1e-12 * rng.random(shares.shape)).argsort(axis=0).argsort(axis=0)
    scores = ndtri((ranks + 0.5) / len(train))
    z = rng.standard_normal((n, len(train))) @ scores / np.linalg.norm(scores, axis=0)
    picks = np.minimum(ndtr(z) * len(train), len(train) - 1).astype(int)
    drawn = closure(np.take_along_axis(np.sort(shares, axis=0), picks, axis=0))
    reads = drawn * np.quantile(train.sum(axis=1), rng.random((n, 1)))
    return np.where(drawn > 0, np.maximum(np.rint(reads), 1), 0).astype(np.int64)


def features(counts: IntArray) -> Array:
    """Proportions, richness and Shannon entropy."""
    shares = closure(counts)
    return np.column_stack([shares, (counts > 0).sum(axis=1), entr(shares).sum(axis=1)])


def classifier_auc(real: IntArray, simulated: IntArray, rng: np.random.Generator) -> float:
    """The 4-fold cross-validated AUC of a random forest of 100 trees."""
    seed = int(rng.integers(2**31))
    scores = cross_val_score(
        RandomForestClassifier(100, random_state=seed),
        features(np.vstack([real, simulated])),
        np.repeat([1, 0], [len(real), len(simulated)]),
        cv=StratifiedKFold(4, shuffle=True, random_state=seed),
        scoring="roc_auc",
    )
    return float(scores.mean())


def distance_ratio(train: IntArray, real: IntArray, simulated: IntArray) -> float:
    """The median distance to the nearest training sample: simulated over held-out samples."""
    depth = np.median(train.sum(axis=1))
    known, *others = (np.log1p(depth * closure(each)) for each in (train, simulated, real))
    near, far = (np.median(cdist(each, known).min(axis=1)) for each in others)
    return float(near / far)


def score(simulator: Simulator, counts: IntArray, rng: np.random.Generator) -> Realism:
    """Fit a random half of `counts`, and compare new samples with the other half."""
    train, real = np.array_split(rng.permutation(counts), 2)
    simulated = simulator(train, len(real), rng)
    depths = simulated.sum(axis=1), real.sum(axis=1)
    return Realism(
        classifier_auc(real, simulated, rng),
        distance_ratio(train, real, simulated),
        float(np.median(depths[0]) / np.median(depths[1])),
        float(ks_2samp(*depths).statistic),
    )


def realism(counts: IntArray, splits: int, seed: int) -> pd.DataFrame:
    """Every simulator on the same splits; then the latent copula where it is the true model."""
    truth = LatentCopula.fit(counts, rng=seed)
    own = [truth.sample(len(counts), rng_for(seed, "own", split)) for split in range(splits)]
    cases: dict[str, tuple[Simulator, list[IntArray]]] = {
        "Dirichlet-multinomial": (dirichlet_multinomial, [counts] * min(splits, 5)),
        "copula of observed shares": (rank_copula, [counts] * splits),
        "latent copula": (latent_copula, [counts] * splits),
        "latent copula, on its own draws": (latent_copula, own),
    }
    rows = []
    for name, (simulator, tables) in cases.items():
        scores = pd.DataFrame(
            [score(simulator, table, rng_for(seed, split)) for split, table in enumerate(tables)]
        )
        rows.append({"simulator": name, **scores.mean(), "auc_error": scores["auc"].sem()})
    return pd.DataFrame(rows)


def edges_found_again(counts: pd.DataFrame, seed: int) -> dict[str, int]:
    """The network of a table, beside that of a draw four times its size."""
    drawn = LatentCopula.fit(counts, rng=seed).sample(4 * len(counts), seed)
    real, new = (
        network(table, rng=0).edges.query("selected")
        for table in (counts, pd.DataFrame(drawn, columns=counts.columns))
    )
    again = len(real.merge(new, on=["taxon_a", "taxon_b"]))
    return {"real": len(real), "found_again": again, "in_draw": len(new)}


def pools(rng: np.random.Generator) -> dict[str, IntArray]:
    """566 random samples and the 100 commonest taxa of pooled studies and sites."""
    body, about = study("hmp-v35", 1000)
    stool = [counts for name, (counts, _) in cohorts().items() if name.startswith("crc")]
    pooled = {
        "The cohorts of colorectal cancer": pd.concat(stool).fillna(0),
        "All body sites": body,
        "The oral sites": body[about["area"].str.lower() == "oral"],
    }
    return {
        name: commonest(counts.sample(566, random_state=rng)).to_numpy(np.int64)
        for name, counts in pooled.items()
    }


def effects_in_a_draw(name: str, seed: int) -> Iterator[dict[str, object]]:
    """Each covariate's effects on all taxa, in a tenfold draw against those in the real study."""
    counts, about = study(name, 1000)
    design = about[COVARIATES[name]].dropna()
    counts = commonest(counts.loc[design.index])
    tenfold = pd.concat([design] * 10, ignore_index=True)
    drawn = LatentCopula.fit(counts, design, rng=seed).sample(
        len(tenfold), seed, covariates=tenfold
    )
    terms = pd.get_dummies(design, drop_first=True, dtype=float).assign(constant=1.0)
    real, new = counts.to_numpy(), drawn.reshape(10, *counts.shape)
    for place, term in enumerate(terms.columns[:-1]):
        row: dict[str, object] = {"study": name, "term": term}
        for scale in (centred_log_ratios, closure):
            values = scale(real), np.mean([scale(each) for each in new], axis=0)
            wanted, found = (np.linalg.lstsq(terms, each)[0][place] for each in values)
            row[scale.__name__] = found @ wanted / (wanted @ wanted)
        yield row


def repeats_in_a_draw(seed: int) -> dict[str, float]:
    """The mean correlation of a taxon between two samples of one subject."""
    counts, about = study("ecam", 1000)
    counts, subjects = commonest(counts), about["subject"].factorize()[0]
    model = LatentCopula.fit(counts, subject=about["subject"], rng=seed)
    tables = {"real": counts.to_numpy(), "drawn": model.sample(len(counts), seed, subject=subjects)}
    return {
        name: covariance_of_repeats(zscore(centred_log_ratios(each)), subjects).mean()
        for name, each in tables.items()
    }


def centred_log_ratios(counts: IntArray) -> Array:
    logs = np.log(counts + 0.5)
    return np.asarray(logs - logs.mean(axis=1, keepdims=True))


def cost(counts: IntArray) -> dict[str, float]:
    """CPU time beside the Dirichlet-multinomial's, and the peak of the arrays that a fit makes."""
    tracemalloc.start()
    LatentCopula.fit(counts)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    fit, model = cpu_seconds(lambda: LatentCopula.fit(counts))
    return {
        "samples": counts.shape[0],
        "taxa": counts.shape[1],
        "fit_s": fit,
        "times_dm_fit": fit / cpu_seconds(lambda: DirichletMultinomial.fit(counts))[0],
        "draw_s": cpu_seconds(lambda: model.sample(len(counts), 0))[0],
        "fit_gib": peak / 2**30,
    }


def costs(paper: IntArray, twins: IntArray) -> pd.DataFrame:
    common = twins[:, np.argsort(-(twins > 0).sum(axis=0))]
    model = LatentCopula.fit(paper)
    wide = np.hstack([model.sample(20_000, seed) for seed in range(4)])[:, :500]
    return pd.DataFrame(map(cost, [common[:, :5], common[:, :56], paper, wide[:2000], wide]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=10)
    parser.add_argument("--seed", type=int, default=2017)
    args, _ = parser.parse_known_args()
    paper, twins = paper_counts().to_numpy(), twins_counts().to_numpy()
    show("The paper's table", realism(paper, args.splits, args.seed))
    show("The twins table", realism(twins, args.splits, args.seed))
    edges = [edges_found_again(paper_counts(), args.seed + each) for each in range(3)]
    show("Edges of the paper's table", pd.DataFrame(edges))
    for name, counts in pools(rng_for(args.seed, "pools")).items():
        show(name, realism(counts, args.splits, args.seed))
    returned = [row for name in COVARIATES for row in effects_in_a_draw(name, args.seed)]
    show("Slopes of simulated on real effects", pd.DataFrame(returned))
    show("Two samples of one infant", pd.DataFrame([repeats_in_a_draw(args.seed)]))
    show("Cost", costs(paper, twins))


if __name__ == "__main__":
    main()
