"""Tables that are no longer counts, through a file and through a frame."""

import numpy as np
import pandas as pd
import pytest

from cotaxa import CotaxaError, effects, network, read_table
from cotaxa.latent.scores import as_reads
from cotaxa.tables.table import Table
from cotaxa.tables.transforms import refuse_transformed

RNG = np.random.default_rng(0)
ARM = pd.Series(["deep", "shallow"] * 40, [f"S{at}" for at in range(80)], name="arm")
TRUTH = np.exp(RNG.normal(np.linspace(0, -8, 120), 1.3, (80, 120)))
DEPTHS = (RNG.uniform(3000, 5000, 80) * np.where(ARM == "deep", 4, 1)).astype(int)


def shares(values):
    return values / values.sum(axis=1, keepdims=True)


COUNTS = RNG.multinomial(DEPTHS, shares(TRUTH))
SHARES = shares(COUNTS)
LOGS = np.log(COUNTS + 1)
RAREFIED = RNG.multinomial(10_000, shares(TRUTH))
REFUSED = {
    "plus one": (COUNTS + 1, "pseudocount"),
    "plus a half": (COUNTS + 0.5, "pseudocount"),
    "plus one, as shares": (shares(COUNTS + 1), "pseudocount"),
    "replaced": (np.where(COUNTS, SHARES, 1e-6), "zeros were replaced"),
    "imputed": (np.where(COUNTS, COUNTS, RNG.uniform(0.1, 1, COUNTS.shape)), "zeros were replaced"),
    "log1p": (LOGS, "logarithms"),
    "log10, rounded": (np.log10(COUNTS + 1).round(2), "logarithms"),
    "log2 of CPM, filtered": (np.log2(1e6 * SHARES + 1)[:, :90], "logarithms"),
    "log1p of shares": (np.log1p(SHARES), "logarithms"),
    "log of loads": (np.where(COUNTS, np.log10(TRUTH * 1e10), 0), "logarithms"),
    "CLR": (LOGS - LOGS.mean(axis=1, keepdims=True), "before any log"),
    "log of zeros": (np.where(COUNTS, LOGS, -np.inf), "before any log"),
    "root": (np.sqrt(COUNTS), "square roots"),
    "Hellinger": (np.sqrt(SHARES).round(4), "Hellinger"),
    "arcsine": (np.arcsin(np.sqrt(SHARES)), "arcsine"),
}


def frame(values):
    return pd.DataFrame(values, ARM.index).add_prefix("OTU_")


@pytest.mark.parametrize("name", REFUSED)
def test_a_transform_is_refused_with_its_cause(save, name):
    values, cause = REFUSED[name]
    for use in (
        lambda data: read_table(save(data.to_csv())),
        lambda data: effects(data, group=ARM),
        network,
    ):
        with pytest.raises(CotaxaError, match=cause):
            use(frame(values))


@pytest.mark.parametrize("whole", [100, 1e4, 1e5, 1e6])
@pytest.mark.parametrize("to_whole", [np.rint, np.floor])
def test_rounded_shares_are_shares(save, whole, to_whole):
    values = to_whole(whole * SHARES).astype(int)
    table = read_table(save(frame(values).to_csv()))
    assert (table.kind, table.total) == ("proportions", values.sum())


def test_counts_per_million_give_the_reads_behind_them_without_the_rare_taxa():
    values = np.rint(1e6 * SHARES)[:, :100]
    assert Table.from_frame(frame(values)).kind == "proportions"
    ratios = as_reads(values).sum(axis=1) / COUNTS[:, :100].sum(axis=1)
    assert np.median(np.abs(np.log(ratios))) < 0.1


@pytest.mark.parametrize(
    "values",
    [COUNTS, COUNTS * (COUNTS > 9), COUNTS[:, :5], RAREFIED, RAREFIED[:, :100], RAREFIED[:, :9]],
)
def test_counts_stay_counts(save, values):
    table = read_table(save(frame(values).to_csv()))
    assert table.kind == "counts" and np.array_equal(table.data, values)


def test_compositions_and_dense_counts_are_not_refused():
    rng, refused = np.random.default_rng(1), []
    for _ in range(60):
        size = rng.choice([3, 5, 12, 40, 300]), rng.choice([2, 3, 5, 30])
        parts = shares(rng.gamma(rng.uniform(0.5, 9, size[1]), size=size))
        counts = rng.multinomial(rng.integers(500, 5000, size[0]), parts)
        for values in (parts, (100 * parts).round(1), parts[:, 1:], counts, shares(counts)):
            try:
                refuse_transformed(values)
            except CotaxaError as error:
                refused.append((size, error))
    assert not refused


def test_a_load_on_a_log_scale_is_refused():
    load = pd.Series(np.random.default_rng(2).lognormal(25, 0.8, 80), ARM.index, name="cells")
    for values in (np.log10(load), np.log(load), 58 - np.log2(load)):
        with pytest.raises(CotaxaError, match="logarithms or Ct values"):
            effects(frame(COUNTS), group=ARM, load=values)
    for values in (load, load / 1e10):
        assert effects(frame(COUNTS), group=ARM, load=values).load == "cells"
