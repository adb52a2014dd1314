"""How many of one real cohort's edges the other cohorts of its panel confirm."""

import numpy as np
import pandas as pd
from scipy import stats

import cotaxa
from benchmarks.measure import show
from benchmarks.real_data import cohorts

Cohort = tuple[pd.DataFrame, pd.Series]


def judge(others: list[Cohort], taxa: pd.Index) -> pd.DataFrame:
    """Fisher's z for the partial correlations of rank scores, which owe nothing to cotaxa."""
    pooled = []
    for counts, group in others:
        own = counts[taxa]
        depth = own.sum(axis=1)
        scores = stats.norm.ppf(own.div(depth, axis=0).rank() / (len(own) + 1))
        known = [depth**0, np.log(depth), own.gt(0).sum(axis=1), group == "case", group.isna()]
        terms = np.column_stack(known).astype(float)
        pooled.append(scores - terms @ np.linalg.pinv(terms) @ scores)
    rows = np.vstack(pooled)
    inverse = np.linalg.inv(np.cov(rows.T))
    partial = -inverse / np.sqrt(np.outer(inverse.diagonal(), inverse.diagonal()))
    np.fill_diagonal(partial, 0)
    freedom = len(rows) - len(taxa) - 4 * len(others)
    return pd.DataFrame(np.arctanh(partial) * freedom**0.5, taxa, taxa)


def signed_edges(counts: pd.DataFrame) -> set[tuple[str, str, float]]:
    edges = cotaxa.network(counts, subject=False, splits=1).selected
    return set(zip(edges["taxon_a"], edges["taxon_b"], np.sign(edges["z"]), strict=True))


def replication() -> pd.DataFrame:
    """A row for each cohort of 100 people, cut to the 100 commonest genera that the others have."""
    every, rng = cohorts(), np.random.default_rng(0)
    rows = []
    for name, (counts, _) in every.items():
        panel = name.partition("-")[0]
        others = [own for key, own in every.items() if key != name and key.startswith(panel)]
        if len(counts) < 100:
            continue
        here, there = counts.gt(0).mean(), pd.concat(own for own, _ in others).gt(0).mean()
        counts = counts[here[(here >= 0.15) & (there >= 0.1)].nlargest(100).index]
        z, edges = judge(others, counts.columns), signed_edges(counts)
        fewer = (counts.drop(rng.choice(counts.index, len(counts) // 100)) for _ in range(5))
        overlaps = [len(edges & own) / max(len(edges | own), 1) for own in map(signed_edges, fewer)]
        confirmed = sum(sign * float(z[a][b]) > 1.96 for a, b, sign in edges)
        rows.append((name, len(counts), len(edges), confirmed, np.mean(overlaps)))
    return pd.DataFrame(rows, columns=["cohort", "samples", "edges", "confirmed", "overlap"])


if __name__ == "__main__":
    found = replication()
    show(f"{found['confirmed'].sum()} of {found['edges'].sum()} edges are confirmed", found)
