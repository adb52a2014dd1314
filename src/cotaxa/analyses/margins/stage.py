"""The workflow's `margins` stage: four distributions for every taxon's share, and the best."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from cotaxa.analyses.arguments import as_dataset
from cotaxa.analyses.models.focus import shares_of
from cotaxa.analyses.settings import BaseSettings
from cotaxa.arrays import Array
from cotaxa.families.base import Data
from cotaxa.files import write_tsv
from cotaxa.margins.distributions import MARGIN_FAMILIES
from cotaxa.margins.fit import CandidateMargins, below_one, fit_candidates
from cotaxa.margins.margin import Margin, Margins
from cotaxa.study.dataset import Dataset
from cotaxa.tables.table import Table

CLEAR_LEAD = 2.0
"""A lead in BIC below this is a near tie."""
_CELLS = 2**20
_PARAMETERS = list(
    dict.fromkeys(name for distribution in MARGIN_FAMILIES.values() for name in distribution.names)
)


@dataclass(frozen=True, eq=False)
class MarginComparison:
    fits: pd.DataFrame
    """The rows of `margins.tsv`: one for each taxon and family, most abundant taxon first."""
    best: dict[str, Margin]
    """By taxon id, in the same order."""
    whole_samples: int
    """How many samples hold a single taxon, whose share of 1 was moved to just below."""

    def margin(self, taxon: str, family: str) -> Margin:
        row = self.fits[(self.fits["taxon"] == taxon) & (self.fits["family"] == family)].iloc[0]
        return Margin.from_dict(row.to_dict())


def compare_margins(data: Table | Data) -> MarginComparison:
    """Fit four zero-inflated distributions to each taxon's share, and choose by BIC.

    Parameters
    ----------
    data : Table, DataFrame or array of shape (n_samples, n_taxa)
        Read counts or proportions.

    Returns
    -------
    MarginComparison
        Its `fits` has a row for each taxon and family. Its `best` maps each taxon's id to a
        `Margin`, which has `pdf`, `cdf`, `ppf` and `sample`.

    Examples
    --------
    >>> shares = np.random.default_rng(0).dirichlet([0.5, 4.0], 500)
    >>> compare_margins(pd.DataFrame(shares, columns=["Dorea", "rest"])).best["Dorea"].family
    'beta'
    """
    return run(as_dataset(data), BaseSettings(), seed=0)


def run(
    dataset: Dataset, settings: BaseSettings, *, seed: int, threads: int = 1
) -> MarginComparison:
    table = dataset.table
    shares = shares_of(table)
    taxa = shares.mean().sort_values(ascending=False, kind="stable").index
    width = max(1, _CELLS // len(shares))
    blocks, best = [], dict[str, Margin]()
    for start in range(0, len(taxa), width):
        block = shares[taxa[start : start + width]]
        candidates = fit_candidates(block)
        best.update(zip(block.columns, candidates.margins(candidates.best), strict=True))
        blocks.append(_rows(block, candidates, table))
    alone = int((shares == 1).any(axis="columns").sum())
    fits = pd.concat(blocks, ignore_index=True)
    runner_up = fits["bic"].mask(fits["best"]).groupby(fits["taxon"]).transform("min")
    lead = (runner_up - fits["bic"]).where(fits["best"])
    return MarginComparison(fits.assign(lead=lead, near_tie=lead < CLEAR_LEAD), best, alone)


def write(result: MarginComparison, table: Table, folder: Path) -> None:
    write_tsv(result.fits, folder / "margins.tsv")


def _rows(block: pd.DataFrame, candidates: CandidateMargins, table: Table) -> pd.DataFrame:
    values, frames = below_one(block), []
    # A taxon that is always present, or that fell back, has one parameter fewer.
    free = 2 + (candidates.zero_probability > 0) - candidates.fell_back
    for row in range(len(candidates.families)):
        margins = candidates.margins(np.full(block.shape[1], row))
        loglik = margins.logpdf(values).sum(axis=0)
        summary = pd.DataFrame(
            {
                "taxon": block.columns,
                "label": table.labels[block.columns].to_numpy(),
                "family": margins.families,
                "best": candidates.best == row,
                "fallback": candidates.fell_back,
                "nonzero": (values > 0).sum(axis=0),
                "zero_probability": margins.zero_probability,
                "loglik": loglik,
                "bic": free * np.log(len(values)) - 2 * loglik,
                "ks_distance": _distances(margins, values),
            }
        )
        named = pd.DataFrame([each.named_parameters for each in margins], columns=_PARAMETERS)
        frame = pd.concat([summary, named.astype(float)], axis="columns")
        frames.append(frame[~candidates.fell_back | (row == 0)])
    return pd.concat(frames).sort_index(kind="stable")


def _distances(margins: Margins, values: Array) -> Array:
    """The greatest gap between the fitted and the sample cdf of each column's non-zero shares."""
    ordered, zeros = np.sort(values, axis=0), (values == 0).sum(axis=0)
    present = Margins(margins.families, margins.parameters, np.zeros(len(margins)))
    step = 1 / np.maximum(len(values) - zeros, 1)
    middles = (np.arange(len(values))[:, None] - zeros + 0.5) * step
    gaps = np.abs(present.cdf(ordered) - middles) + step / 2
    return np.where(zeros < len(values), gaps.max(axis=0, where=ordered > 0, initial=0), np.nan)
