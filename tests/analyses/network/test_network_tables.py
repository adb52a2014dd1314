"""One network of several tables."""

import numpy as np
import pandas as pd
import pytest

import cotaxa
from benchmarks.communities import Community
from benchmarks.tables import accuracy, two_tables
from cotaxa.analyses.network.text_cards import facts
from cotaxa.errors import CotaxaError

DEPTHS = pd.DataFrame({"reads": [5_000, 20_000]})


def drawn(community, bacteria, seed):
    return two_tables(community, bacteria, DEPTHS, np.random.default_rng(seed))


def edges_of(tables, **design):
    return cotaxa.network(tables, rng=0, splits=1, **design).edges


@pytest.fixture(scope="module")
def tables():
    found, _ = drawn(Community(taxa=16, samples=120, log_normal=True), 9, 0)
    return {name: table.rename(index="s{}".format) for name, table in found.items()}


def test_edges_within_and_across_tables_are_found_and_few_are_false():
    scores = []
    for seed in range(4):
        tables, truth = drawn(Community(taxa=50, samples=400, log_normal=True), 30, seed)
        scores.append(accuracy(edges_of(tables), truth.partial, 30))
    mean = pd.DataFrame(scores).mean()
    for part in ("", "across_"):
        assert mean[f"{part}f1"] > 0.8
        assert mean[f"{part}false_edges"] < 0.1 * mean[f"{part}edges"]


def test_a_table_may_hold_proportions_and_its_rows_in_any_order(tables):
    shares = tables["fungi"].div(tables["fungi"].sum(axis=1), axis=0)[::-1]
    first, second = (
        edges_of(tables | {"fungi": fungi}).set_index(["taxon_a", "taxon_b"])["partial_correlation"]
        for fungi in (tables["fungi"], shares)
    )
    assert (first - second).abs().max() < 0.1


def test_only_ids_that_clash_change_and_each_taxon_has_its_table(tables):
    found = cotaxa.network(tables | {"fungi": tables["fungi"].rename(columns={9: "0"})}, splits=1)
    nodes = found.nodes.set_index("taxon")
    assert list(nodes.index) == ["bacteria:0", *range(1, 9), "fungi:0", *range(10, 16)]
    assert list(nodes["table"]) == ["bacteria"] * 9 + ["fungi"] * 7
    assert list(nodes.groupby("table")["abundance"].sum()) == pytest.approx([1, 1])
    assert list(found.edges["table_b"]) == list(nodes["table"].loc[found.edges["taxon_b"]])


def test_samples_that_a_table_lacks_are_named_and_change_nothing(tables):
    found = cotaxa.network({"16S": tables["bacteria"][1:], "ITS": tables["fungi"][:-2]}, rng=0)
    assert dict(found.left_out.to_numpy()) == {
        "s0": "reads in '16S'",
        "s118": "reads in 'ITS'",
        "s119": "reads in 'ITS'",
    }
    shared = {"16S": tables["bacteria"][1:-2], "ITS": tables["fungi"][1:-2]}
    pd.testing.assert_frame_equal(found.edges, cotaxa.network(shared, rng=0).edges)


def test_groups_and_time_keep_the_tables(tables):
    subject = np.arange(120) // 6
    found = cotaxa.network(
        tables, subject=subject, group=subject % 2, time=np.arange(120) % 6, splits=1, rng=0
    )
    for rows in (found.differences, found.within, found.between, found.groups["0"].edges):
        assert ((rows["table_a"] == "fungi") == (rows["taxon_a"] >= 9)).all()
    assert ((found.lagged["target_table"] == "fungi") == (found.lagged["target"] >= 9)).all()
    assert "is still there" in repr(facts(found)[9])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda fungi: fungi.rename(index="{}_ITS".format), "No sample is in every table.*s0_ITS"),
        (lambda fungi: fungi.rename(index={"s1": "s0"}), "'fungi' has the samples 's0' twice"),
        (lambda fungi: fungi.iloc[:, :3], "at least 5 taxa in 'fungi'"),
        (lambda fungi: fungi.to_numpy()[1:], "An array has no sample ids"),
        (lambda fungi: fungi.iloc[:, :0], "'fungi' is empty"),
    ],
)
def test_tables_that_cannot_be_joined_are_refused(tables, change, message):
    with pytest.raises(CotaxaError, match=message):
        edges_of(tables | {"fungi": change(tables["fungi"])})
