"""Where a model fails, in terms that can be read off the data."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cotaxa.analyses.goodness.discrepancy import Discrepancies, profile, rank_correlations
from cotaxa.analyses.monte_carlo import tail_share
from cotaxa.analyses.ranks import midranks
from cotaxa.arrays import Array, IntArray
from cotaxa.families.base import Taxon

PERCENTILES = np.array([5, 25, 50, 75, 95])
MOST_QUANTILES = 60
MEASURES = {
    "zeros": ["share of samples without the taxon"],
    "margins": [f"{each}th percentile of the non-zero shares" for each in PERCENTILES],
    "pairs": ["Spearman correlation"],
    "richness": ["mean number of taxa", "standard deviation of the number of taxa"],
    "diversity": [f"{each}th percentile of the Shannon index" for each in PERCENTILES],
}


@dataclass(frozen=True)
class TableMeasures:
    """Several tables, described. The first axis runs over them."""

    measures: dict[str, Array]
    """By aspect, an array (tables, items, `MEASURES` of that aspect)."""
    quantiles: Array
    """For each table, a row for each taxon, then richness, then diversity."""


@dataclass(frozen=True)
class Envelope:
    """For Q-Q plots: a row of quantiles for each taxon, then richness, then Shannon diversity.

    `expected` is the median over simulated tables, and 95% of them lie from `low` to `high`.
    """

    observed: Array
    expected: Array
    low: Array
    high: Array


def summarise(shares: Array, paired: IntArray, tables: IntArray) -> TableMeasures:
    """Describe the table that each row of `tables` picks from the rows of `shares`."""
    n, rows = tables.shape[1], profile(shares)
    ranks = np.column_stack([midranks(rows[paired]).T, np.ones(len(shares))])
    steps = (1 - np.cos(np.linspace(0, np.pi, MOST_QUANTILES))) / 2  # closer in the tails
    shown = np.unique(np.rint(steps * (n - 1)).astype(int))

    def described(table: IntArray) -> tuple[Array, ...]:
        ordered, own = rows.take(table, axis=1), ranks[table]
        ordered.sort(axis=1)
        absent = (ordered == 0).sum(axis=1, keepdims=True)
        ordered[-1] -= 1
        places = (absent + (n - absent) * PERCENTILES // 100).clip(max=n - 1)
        percentiles = np.take_along_axis(ordered, places, axis=1)
        pairs = rank_correlations(own.T @ own)[:, None]
        richness = np.array([[ordered[-2].mean(), ordered[-2].std()]])
        measures = absent[:-2] / n, percentiles[:-2], pairs, richness, percentiles[-1:]
        return *measures, ordered[:, shown]

    *measures, quantiles = map(np.array, zip(*map(described, tables), strict=True))
    return TableMeasures(dict(zip(MEASURES, measures, strict=True)), quantiles)


def envelope(observed: TableMeasures, simulated: TableMeasures) -> Envelope:
    return Envelope(observed.quantiles[0], *_band(simulated.quantiles))


def misfit_table(
    observed: TableMeasures,
    simulated: TableMeasures,
    scores: Discrepancies,
    taxa: Sequence[Taxon],
    paired: IntArray,
) -> pd.DataFrame:
    """A row for each taxon's zeros and margin, each pair, richness and diversity.

    `z` comes from the test, and `p_adjusted` allows for all items of the aspect.
    Of an item's measures, the one furthest outside its simulated range is shown.
    """
    names = np.array(taxa, dtype=object)
    first, second = np.triu_indices(paired.size, 1)
    named = {
        "zeros": (names, None),
        "margins": (names, None),
        "pairs": (names[paired[first]], names[paired[second]]),
    }
    blocks = []
    for aspect, (seen,) in observed.measures.items():
        expected, low, high = _band(simulated.measures[aspect])
        reach = np.where(seen > expected, high - expected, expected - low)
        worst = (np.abs(seen - expected) / reach.clip(1e-12)).argmax(axis=1)
        shown = (np.arange(len(seen)), worst)
        z = scores.items[aspect]
        taxon_a, taxon_b = named.get(aspect, (None, None))
        block = {
            "aspect": aspect,
            "taxon_a": pd.Series(taxon_a, index=shown[0], dtype=object),
            "taxon_b": pd.Series(taxon_b, index=shown[0], dtype=object),
            "measure": np.array(MEASURES[aspect], dtype=object)[worst],
            "observed": seen[shown],
            "expected": expected[shown],
            "low": low[shown],
            "high": high[shown],
            "z": z[0],
            "p_adjusted": tail_share(z[0], z[1:].max(axis=1)),
        }
        blocks.append(pd.DataFrame(block))
    return pd.concat(blocks).sort_values("z", ascending=False, kind="stable", ignore_index=True)


def _band(values: Array) -> Array:
    """The median and the 95% range along the first axis."""
    places = np.rint(np.array([0.5, 0.025, 0.975]) * (len(values) + 1)).astype(int) - 1
    return np.moveaxis(np.sort(np.moveaxis(values, 0, -1))[..., places], -1, 0)
