"""The speed of `cotaxa.network` beside pyvinecopulib, and its cost on a large study."""

import sys
from itertools import combinations

import numpy as np
import pandas as pd
import pyvinecopulib as pv

from benchmarks import measure
from benchmarks.communities import Community, score
from cotaxa.analyses.network.estimate import network

LARGE = (Community(taxa=500, samples=20_000), Community(taxa=2000, samples=2000))


def peer(counts: pd.DataFrame) -> list[float]:
    """A Gaussian copula for each pair, given F(x) and F(x-), which differ at the zeros."""
    shares = counts.div(counts.sum(axis=1), axis="index")
    upper = (shares.rank(method="max") / (len(shares) + 1)).to_numpy()
    lower = np.where(shares == 0, 0, upper)
    controls = pv.FitControlsBicop(family_set=[pv.BicopFamily.gaussian], num_threads=1)
    correlations = []
    for pair in combinations(range(counts.shape[1]), 2):
        copula = pv.Bicop(family=pv.BicopFamily.gaussian, var_types=["d", "d"])
        copula.fit(np.asfortranarray(np.hstack([upper[:, pair], lower[:, pair]])), controls)
        correlations.append(float(copula.parameters[0, 0]))
    return correlations


def large_study(number: int) -> None:
    rng, real, large = np.random.default_rng(0), measure.paper_counts(), LARGE[number]
    deep = real * (large.taxa // 100)
    truth = large.truth(rng)
    counts = large.draw(truth, large.margins(real, rng), deep, rng).counts
    seconds, found = measure.cpu_seconds(lambda: network(counts, rng=0))
    row = {"cpu_seconds": seconds, **score(found.edges, truth.partial)}
    measure.show(f"{large.samples:,} samples x {large.taxa:,} taxa", pd.DataFrame([row]))


def main() -> None:
    counts = measure.paper_counts()
    first, found = measure.cpu_seconds(lambda: network(counts, rng=0))
    later, _ = measure.cpu_seconds(lambda: network(counts, rng=0))
    theirs, fits = measure.cpu_seconds(lambda: peer(counts))
    assert len(fits) == len(found.edges)
    rows = [
        {"call": call, "cotaxa": ours, "pyvinecopulib": theirs, "ratio": theirs / ours}
        for call, ours in (("first", first), ("later", later))
    ]
    measure.show("CPU seconds on the paper's table", pd.DataFrame(rows))

    for number in range(len(LARGE)):
        program = f"from benchmarks.networks_speed import large_study; large_study({number})"
        cost = measure.command_cost([sys.executable, "-c", program])
        print(f"Peak memory, the simulation included: {cost.peak_gib:.2f} GiB")


if __name__ == "__main__":
    main()
