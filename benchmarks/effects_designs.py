"""Real samples, split at random into arms, with changes implanted by thinning their reads."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.measure import paper_counts
from benchmarks.real_data import study


def populations() -> dict[str, pd.DataFrame]:
    """Tables of unrelated samples with at least 1,000 reads."""
    twins, about_twins = study("twins-uk")
    body, about_body = study("hmp-v35")
    tongue = about_body[about_body["site"].str.contains("ongue")].drop_duplicates("subject")
    tables = {
        "paper": paper_counts(),
        "twins-uk": twins[~about_twins["family"].duplicated()],
        "soil": study("central-park-soil")[0],
        "tongue": body.loc[tongue.index],
    }
    tables = {name: each[each.sum(axis=1) >= 1000] for name, each in tables.items()}
    return {name: each.loc[:, (each > 0).mean() >= 0.1] for name, each in tables.items()}


class Trial(NamedTuple):
    counts: pd.DataFrame
    covariates: pd.DataFrame
    truth: pd.Series
    """Each taxon's log2 fold change in the second arm."""


@dataclass(frozen=True)
class Implant:
    changed: int = 15
    taxa: int = 100
    one_way: bool = False
    fold: float = 4
    depth: float = 1
    """The share of its reads that the second arm keeps."""
    arms: tuple[int, int] = (80, 80)
    confounded: bool = False
    """Whether a declared batch, numbered 1 to 3, goes with the arm and changes a third of taxa."""

    def draw(self, population: pd.DataFrame, rng: np.random.Generator) -> Trial:
        counts = population.iloc[rng.permutation(len(population))[: sum(self.arms)]]
        counts = counts.iloc[:, rng.permutation(counts.shape[1])[: self.taxa]]
        second = np.arange(len(counts)) >= self.arms[0]
        truth = np.zeros(counts.shape[1])
        signs = -1 if self.one_way else rng.choice([-1, 1], self.changed)
        truth[rng.permutation(truth.size)[: self.changed]] = signs * np.log2(self.fold)
        kept = np.where(second[:, None], self.depth * 2 ** truth.clip(max=0), 2 ** -truth.clip(0))
        covariates = pd.DataFrame({"arm": np.where(second, "b", "a")}, index=counts.index)
        if self.confounded:
            batch = np.where(rng.random(second.size) < 0.2 + 0.5 * second, 2, 0)
            batch[batch == 0] = rng.choice([1, 3], (batch == 0).sum())
            kept = kept / np.where(np.outer(batch == 2, rng.random(truth.size) < 1 / 3), 4, 1)
            covariates["lot"] = batch
        thinned = pd.DataFrame(rng.binomial(counts, kept), counts.index, counts.columns)
        return Trial(thinned, covariates, pd.Series(truth, counts.columns))
